cmake_minimum_required(VERSION 3.22)
project(fix LANGUAGES C)

find_package(moorage 0.1 REQUIRED)

add_executable(fix fix.c)
target_link_libraries(fix PRIVATE moorage::moorage)

add_executable(fix-static fix.c)
target_link_libraries(fix-static PRIVATE moorage::static)
