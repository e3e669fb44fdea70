# Apart, because it is all that the compiler needs.
add_library(sysweir-facts STATIC lib/formats/Facts.cpp)
target_include_directories(sysweir-facts PUBLIC include "${PROJECT_SOURCE_DIR}/kernel/src/include/uapi")
target_link_libraries(sysweir-facts PUBLIC LLVM)

add_library(sysweir-analysis STATIC
  lib/Analysis.cpp
  lib/CodeMap.cpp
  lib/ContextEdits.cpp
  lib/Draft.cpp
  lib/FlowGraph.cpp
  lib/Interpreter.cpp
  lib/Lifter.cpp
  lib/LinkedSurroundings.cpp
  lib/Mappings.cpp
  lib/Numbers.cpp
  lib/Order.cpp
  lib/Paths.cpp
  lib/Pointers.cpp
  lib/PointsTo.cpp
  lib/StackCheck.cpp
  lib/Value.cpp
  lib/Variants.cpp
  lib/cfi/FirstLinks.cpp
  lib/cfi/Plan.cpp
  lib/cfi/States.cpp
  lib/formats/Bpf.cpp
  lib/formats/BpfCompiler.cpp
  lib/formats/Cfi.cpp
  lib/formats/Filter.cpp
  lib/formats/Image.cpp
  lib/formats/Policy.cpp
  lib/target/Syscalls.cpp
  lib/target/Target.cpp
  lib/target/TargetAArch64.cpp
  lib/target/TargetX86.cpp)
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
