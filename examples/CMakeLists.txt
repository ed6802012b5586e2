# Programs that use an installed ingot:
#   cmake -S examples -B FOLDER -DCMAKE_PREFIX_PATH=PREFIX && cmake --build FOLDER
cmake_minimum_required(VERSION 3.20)
project(ingot_examples LANGUAGES C CXX)

find_package(ingot REQUIRED)

add_executable(similarity similarity.cc)
target_link_libraries(similarity PRIVATE ingot::ingot)

add_executable(entities entities.c)
target_link_libraries(entities PRIVATE ingot::ingot)
