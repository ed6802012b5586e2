# The page is part of the library.
set(folder ${CMAKE_CURRENT_LIST_DIR})
file(READ ${folder}/page.html PAGE)
file(READ ${folder}/page.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             ${folder}/page.html ${folder}/page.js)
file(CONFIGURE OUTPUT page/page_files.h @ONLY CONTENT [[
inline constexpr const char* kPage = R"page(@PAGE@)page";
inline constexpr const char* kPageScript = R"page(@PAGE_SCRIPT@)page";
]])
target_include_directories(serve PRIVATE ${PROJECT_BINARY_DIR}/page)
