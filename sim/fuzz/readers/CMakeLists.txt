# libFuzzer targets for the readers of untrusted files. They go into build/fuzz.
execute_process(COMMAND ${CMAKE_C_COMPILER} --print-runtime-dir
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${CMAKE_C_COMPILER} --print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
file(GLOB libfuzzer ${runtime}/libclang_rt.fuzzer*.a ${resources}/lib/linux/libclang_rt.fuzzer*.a)

# Without libFuzzer there are no targets, and this test fails.
add_test(NAME fuzz_readers COMMAND ${PROJECT_SOURCE_DIR}/ci/fuzz-run.sh ${PROJECT_BINARY_DIR} 0)
set_tests_properties(fuzz_readers PROPERTIES TIMEOUT 600)
if(NOT libfuzzer)
    return()
endif()

add_library(fuzzed_options INTERFACE)
target_link_libraries(fuzzed_options INTERFACE host_options)
target_compile_options(fuzzed_options INTERFACE
    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
target_link_options(fuzzed_options INTERFACE -fsanitize=fuzzer,address,undefined)

# instrument(LIBRARY PATTERN): fuzzed_LIBRARY has those of its sources that match, built for fuzzing.
# Linked ahead of the library, they displace the plain ones.
function(instrument library pattern)
    get_target_property(sources ${library} SOURCES)
    get_target_property(folder ${library} SOURCE_DIR)
    list(FILTER sources INCLUDE REGEX ${pattern})
    list(TRANSFORM sources PREPEND ${folder}/)
    add_library(fuzzed_${library} OBJECT ${sources})
    target_link_libraries(fuzzed_${library} PUBLIC fuzzed_options ${library})
    target_include_directories(fuzzed_${library} PRIVATE
        $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
    set_target_properties(fuzzed_${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

instrument(cores "^(log|pdb|pe)/|^x86/(decode|flow)")
foreach(library IN ITEMS sim_base sim_trace sim_views)
    instrument(${library} "\\.c$")
endforeach()

add_library(plain_trace OBJECT plain_trace.c)
target_link_libraries(plain_trace PUBLIC host_options PkgConfig::glib-2.0 PkgConfig::libzstd)
add_executable(unpack_trace unpack_trace.c)
target_link_libraries(unpack_trace PRIVATE plain_trace)
add_executable(data_trace data_trace.c)
target_link_libraries(data_trace PRIVATE sim_trace)

set(programs data_trace unpack_trace)
foreach(name IN ITEMS pe unwind pdb trace)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzzed_cores)
    list(APPEND programs fuzz_${name})
endforeach()
target_link_libraries(fuzz_trace PRIVATE
    plain_trace fuzzed_sim_base fuzzed_sim_trace fuzzed_sim_views)
target_compile_definitions(fuzz_trace PRIVATE SYMBOL_FOLDER="${PROJECT_BINARY_DIR}/fuzz/signatures")

instrument(cores_ntfs "\\.c$")
add_executable(fuzz_ntfs ntfs.c)
target_link_libraries(fuzz_ntfs PRIVATE fuzzed_cores_ntfs sim_trace)
list(APPEND programs fuzz_ntfs)

instrument(cores_ipt "\\.c$")
instrument(sim_pt "\\.c$")
foreach(name IN ITEMS dump ipt_input ipt_packets)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE plain_trace fuzzed_cores_ipt fuzzed_sim_pt)
    list(APPEND programs fuzz_${name})
endforeach()
add_executable(file_seeds file_seeds.c)
target_link_libraries(file_seeds PRIVATE pt_samples)
list(APPEND programs file_seeds)
if(TARGET pt_references)
    add_executable(fuzz_ipt ipt.c)
    target_link_libraries(fuzz_ipt PRIVATE fuzzed_cores_ipt fuzzed_cores pt_references)
    add_executable(ipt_seed ipt_seed.c)
    target_link_libraries(ipt_seed PRIVATE pt_references)
    list(APPEND programs fuzz_ipt ipt_seed)
endif()
set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)

ntsim_guest_image(fuzz_signatures SOURCES signatures.c
    OUTPUT ${PROJECT_BINARY_DIR}/fuzz/signatures/<arch>.dll LINK /dll /noentry /noimplib /debug)
