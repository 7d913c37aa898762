# FOLDER. Unpacks the tar stream on stdin there.
. ../lib/files.sh

make_folder "$1"
enter "$1"
# Otherwise GNU tar would give a folder its time before all that it holds had come.
export TAR_OPTIONS=--delay-directory-restore
exec tar -xpof -
