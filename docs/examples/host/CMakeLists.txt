cmake_minimum_required(VERSION 3.25)
project(Host LANGUAGES CXX)

if(QUANTOPT_URL)
  include(FetchContent)
  FetchContent_Declare(QuantOpt GIT_REPOSITORY ${QUANTOPT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(QuantOpt)
else()
  find_package(QuantOpt REQUIRED)
endif()

add_executable(host Host.cpp)
target_link_libraries(host PRIVATE QuantOpt::Pipelines)
