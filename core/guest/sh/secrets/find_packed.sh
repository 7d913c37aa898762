# PACK SCRATCH_FOLDER. Prints each of the lines on stdin that is in an object of that pack of git's.
# The pack is read alone, in a repository of its own, so no setting of its owner's counts.
. ../lib/fail.sh
. ../lib/matching.sh

command -v git >/dev/null || exit 0
pack=$1 scratch=$2
export HOME=/dev/null XDG_CONFIG_HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_DIR="$scratch"
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/objects/pack" "$scratch/refs" || exit
echo 'ref: refs/heads/main' >"$scratch/HEAD"
case ${pack##*-} in ????????????????????????????????????????????????????????????????.pack)
    printf '[core]\nrepositoryFormatVersion=1\n[extensions]\nobjectFormat=sha256\n' >"$scratch/config"
    ;;
esac

own=$scratch/objects/pack/pack-0
ln -s "$pack" "$own.pack" || exit
if [ -f "${pack%.pack}.idx" ]; then
    ln -s "${pack%.pack}.idx" "$own.idx" || exit
else
    git index-pack "$own.pack" >/dev/null 2>&1 || exit 0 # it only has a pack's name
fi
{ git cat-file --batch-all-objects --unordered --batch || : >"$scratch/failed"; } | matching
[ ! -e "$scratch/failed" ] || fail io "git cannot read $pack"
