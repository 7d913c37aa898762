# The system's libraries, as the target PkgConfig::MOORAGE_DEPS.
set(moorage_modules yajl zlib sqlite3 libarchive libsodium yaml-0.1 libcurl)
set(moorage_packages
    "pkg-config libcurl4-openssl-dev libyajl-dev zlib1g-dev libsqlite3-dev libarchive-dev libsodium-dev libyaml-dev")

find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(MOORAGE_DEPS IMPORTED_TARGET ${moorage_modules})
endif()
if(NOT MOORAGE_DEPS_FOUND)
  message(FATAL_ERROR "Moorage needs libraries that are not installed. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${moorage_packages}")
endif()
