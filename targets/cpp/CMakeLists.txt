cmake_minimum_required(VERSION 3.18)
project(palm CXX)

# Point CMAKE_PREFIX_PATH at onnxruntime. Its packages put the headers in different places, and
# not all have a CMake file that finds them.
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(palm palm.cpp)
target_compile_features(palm PRIVATE cxx_std_17)
target_include_directories(palm SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(palm PRIVATE ${ONNXRUNTIME_LIBRARY})
# conda-forge's build needs the newer libstdc++ that lies beside it.
get_filename_component(ONNXRUNTIME_FOLDER ${ONNXRUNTIME_LIBRARY} DIRECTORY)
target_link_directories(palm PRIVATE ${ONNXRUNTIME_FOLDER})
