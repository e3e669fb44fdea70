# Apart, because it is all that the compiler needs.
add_library(sysweir-facts STATIC lib/Facts.cpp)
target_include_directories(sysweir-facts PUBLIC include "${PROJECT_SOURCE_DIR}/kernel/src/include/uapi")
target_link_libraries(sysweir-facts PUBLIC LLVM)

add_library(sysweir-analysis STATIC
  lib/Analysis.cpp
  lib/Bpf.cpp
  lib/BpfCompiler.cpp
  lib/CodeMap.cpp
  lib/Draft.cpp
  lib/Filter.cpp
  lib/FlowGraph.cpp
  lib/Image.cpp
  lib/Interpreter.cpp
  lib/Lifter.cpp
  lib/LinkedSurroundings.cpp
  lib/Numbers.cpp
  lib/Order.cpp
  lib/Paths.cpp
  lib/Pointers.cpp
  lib/PointsTo.cpp
  lib/Policy.cpp
  lib/StackCheck.cpp
  lib/Syscalls.cpp
  lib/Target.cpp
  lib/TargetAArch64.cpp
  lib/TargetX86.cpp
  lib/Value.cpp
  lib/Variants.cpp
  lib/cfi/FirstLinks.cpp
  lib/cfi/Plan.cpp
  lib/cfi/Section.cpp
  lib/cfi/States.cpp)
target_link_libraries(sysweir-analysis PUBLIC sysweir-facts)

# Apart, because the linker has no use for it.
add_library(sysweir-stock STATIC
  lib/stock/Blocks.cpp
  lib/stock/Broadcasts.cpp
  lib/stock/CallGraph.cpp
  lib/stock/Claims.cpp
  lib/stock/ElfObject.cpp
  lib/stock/Escape.cpp
  lib/stock/Extraction.cpp
  lib/stock/FunctionTables.cpp
  lib/stock/JumpTables.cpp
  lib/stock/Landmarks.cpp
  lib/stock/Libraries.cpp
  lib/stock/Loading.cpp
  lib/stock/Module.cpp
  lib/stock/Names.cpp
  lib/stock/Origins.cpp
  lib/stock/Outline.cpp
  lib/stock/Plugins.cpp
  lib/stock/Pruning.cpp
  lib/stock/Root.cpp
  lib/stock/Scope.cpp
  lib/stock/Sweep.cpp)
target_link_libraries(sysweir-stock PUBLIC sysweir-analysis)
