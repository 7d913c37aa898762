"""SANDBOX WAY. Makes each call on stdin in a fresh tree, and prints what it gave and what it left.

WAY is `keeper` or `script`. Naming a user, even the sandbox's own, makes a call use its script.
"""

import json
import sys

import moorage

TREE = """
chmod -R u+rwx t 2>/dev/null; rm -rf t; mkdir t; cd t
mkdir -p d/e empty locked blind shut
for f in file program frozen locked/f blind/f shut/f d/e/f "$(printf 'odd\\n\\351')"; do
    echo old >"$f"
done
ln program hard; ln -s file link; ln -s d way; ln -s none dangling; ln -s loop loop; mkfifo pipe
find . -exec touch -h -d @1000 {} +
chmod 4750 program; chmod 444 frozen; chmod 555 locked; chmod 444 blind; chmod 0 shut
"""

LEFT = """
cd t; stat -c '%n %a' locked blind shut; chmod 755 locked blind shut
find . -printf '%p %y %m %n %l\\n' | sort; grep -r -D skip '' . | sort
"""


def describe(result):
    if isinstance(result, moorage.FileInfo):
        return repr(result)
    return result and [describe(each) for each in result]


def main(sandbox, way):
    box = moorage.Client().sandbox(sandbox)
    user = box.exec(["id", "-un"]).stdout.decode().strip() if way == "script" else None
    for name, args, options in map(json.loads, sys.stdin):
        box.exec(["sh", "-c", TREE])
        args += [b"new"] * (name == "write_file")
        try:
            gave, errno = describe(getattr(box, name)(*args, **options, user=user)), None
        except moorage.Error as error:
            gave, errno = f"{type(error).__name__}: {error}", error.errno
        left = box.exec(["sh", "-c", LEFT]).stdout.decode("latin-1")
        print(json.dumps({"gave": gave, "errno": errno, "left": left}))


if __name__ == "__main__":
    main(*sys.argv[1:])
