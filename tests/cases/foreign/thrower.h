#include "../case.h"
#include <functional>
#include <stdexcept>

/// Its destructor makes a call that nothing else makes.
template <long Number> struct Guard {
  ~Guard() { syscall(Number, 0, 0, 0); }
};

struct Failure : std::runtime_error {
  Failure();
  const char *what() const noexcept override;
};

struct Shape {
  virtual ~Shape();
  virtual long act() const;
};

void failInLibrary();
void throughLibrary(const std::function<void()> &Body);
Shape *makeInLibrary();
long actInLibrary(const Shape &Any);
