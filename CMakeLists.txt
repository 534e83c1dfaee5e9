cmake_minimum_required(VERSION 3.16)
project(nopa_ros)

set(message_packages action_msgs builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ament_cmake ament_cmake_python rosidl_default_generators ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS action/*.action msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})
# Some builds of rosidl export NumPy's include folder, which CMake refuses if it is in a .venv inside this checkout.
set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

# rosidl has just installed a Python package of our name, and a second ament_python_install_package would clash with
# it. Our modules go into the same folder, and our __init__.py replaces its empty one.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN "__pycache__" EXCLUDE)

# One launcher serves under every name. It starts with `env python3`, and so follows an active virtual environment.
foreach(name nopa sync_node detector_node fusion_node all_nodes player_node replay_node show_node)
  configure_file(scripts/launcher "${CMAKE_CURRENT_BINARY_DIR}/launchers/${name}" COPYONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/launchers/${name}" DESTINATION lib/${PROJECT_NAME})
endforeach()
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/launchers/nopa" DESTINATION bin)
install(PROGRAMS examples/goal_near_object.py DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch rviz DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
