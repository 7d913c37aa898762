
# Usage: install_package FOLDER PACKAGE PROGRAM [OPTION...]. Nothing of the package's runs, and
# nothing but the package is fetched. The script defines run_npm.
install_package() {
    folder=$1 package=$2 program=$3
    shift 3
    run_npm install --prefix "$folder" "$@" --global=false --ignore-scripts --include=optional \
        --bin-links --no-audit --no-fund --no-update-notifier --no-package-lock \
        --engine-strict=false --loglevel=error "$package" || return
    [ -e "$folder/node_modules/$program" ] || ! echo "npm left out $program"
}
