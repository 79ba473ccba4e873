# With -DNTSIM_REPOSITORY=URL it fetches the cores. Otherwise it finds those that are installed.
cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES C)

if(NTSIM_REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(ntsim GIT_REPOSITORY ${NTSIM_REPOSITORY} GIT_TAG main SOURCE_SUBDIR cores/library)
    FetchContent_MakeAvailable(ntsim)
else()
    find_package(ntsim REQUIRED)
endif()

find_package(Threads REQUIRED)
add_executable(embed embed.c)
target_link_libraries(embed PRIVATE ntsim::cores Threads::Threads)
