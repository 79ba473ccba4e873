# Finds clang 19 or later, and the LLVM tools that go with it.
set(NTSIM_LLVM_VERSIONS 19 20 21 22)

function(ntsim_find_llvm_tool variable name)
    list(TRANSFORM NTSIM_LLVM_VERSIONS PREPEND ${name}- OUTPUT_VARIABLE versioned)
    find_program(${variable} NAMES ${versioned} ${name})
    if(NOT ${variable})
        message(FATAL_ERROR "ntsim needs ${name} 19 or later. Run ci/setup.sh.")
    endif()
endfunction()

ntsim_find_llvm_tool(CMAKE_C_COMPILER clang)
ntsim_find_llvm_tool(NTSIM_LLD_LINK lld-link)
ntsim_find_llvm_tool(NTSIM_LD_LLD ld.lld)
set(CMAKE_ASM_COMPILER ${CMAKE_C_COMPILER})
