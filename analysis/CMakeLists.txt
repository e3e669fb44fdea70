# Apart, because it is all that the compiler needs.
add_library(sysweir-facts STATIC lib/formats/Facts.cpp)
target_include_directories(sysweir-facts PUBLIC include "${PROJECT_SOURCE_DIR}/kernel/src/include/uapi")
target_include_directories(sysweir-facts PRIVATE lib)
target_link_libraries(sysweir-facts PUBLIC LLVM)

add_library(sysweir-analysis STATIC
  lib/Analysis.cpp
  lib/cfi/FirstLinks.cpp
  lib/cfi/Plan.cpp
  lib/cfi/States.cpp
  lib/formats/Bpf.cpp
  lib/formats/BpfCompiler.cpp
  lib/formats/Cfi.cpp
  lib/formats/ElfWriter.cpp
  lib/formats/Filter.cpp
  lib/formats/Image.cpp
  lib/formats/Policy.cpp
  lib/ir/CompiledCode.cpp
  lib/ir/Dump.cpp
  lib/ir/Interpreter.cpp
  lib/ir/Value.cpp
  lib/lift/linked/CfgBuilder.cpp
  lib/lift/linked/Lifter.cpp
  lib/lift/linked/LinkedEnvironment.cpp
  lib/load/CodeMap.cpp
  lib/load/UnwindTable.cpp
  lib/solve/linked/ContextEdits.cpp
  lib/solve/linked/FlowGraph.cpp
  lib/solve/linked/Mappings.cpp
  lib/solve/linked/Numbers.cpp
  lib/solve/linked/Order.cpp
  lib/solve/linked/Paths.cpp
  lib/solve/linked/Pointers.cpp
  lib/solve/linked/PointsTo.cpp
  lib/solve/linked/StackCheck.cpp
  lib/solve/linked/Variants.cpp
  lib/target/Syscalls.cpp
  lib/target/Target.cpp
  lib/target/TargetAArch64.cpp
  lib/target/TargetX86.cpp)
target_include_directories(sysweir-analysis PRIVATE lib)
target_link_libraries(sysweir-analysis PUBLIC sysweir-facts)

# Apart, because the linker has no use for it.
add_library(sysweir-stock STATIC
  lib/Extraction.cpp
  lib/lift/stock/CfgBuilder.cpp
  lib/lift/stock/JumpTables.cpp
  lib/lift/stock/LazyFunction.cpp
  lib/lift/stock/StockModule.cpp
  lib/lift/stock/Sweep.cpp
  lib/load/ElfObject.cpp
  lib/load/GoTable.cpp
  lib/load/Libraries.cpp
  lib/load/Module.cpp
  lib/load/Root.cpp
  lib/load/Scope.cpp
  lib/load/SymbolMap.cpp
  lib/solve/stock/Broadcasts.cpp
  lib/solve/stock/CallGraph.cpp
  lib/solve/stock/Claims.cpp
  lib/solve/stock/Escape.cpp
  lib/solve/stock/Loading.cpp
  lib/solve/stock/Names.cpp
  lib/solve/stock/Plugins.cpp
  lib/solve/stock/Pruning.cpp
  lib/solve/stock/ReachingDefs.cpp
  lib/solve/stock/Sites.cpp)
target_include_directories(sysweir-stock PRIVATE lib)
target_link_libraries(sysweir-stock PUBLIC sysweir-analysis)
