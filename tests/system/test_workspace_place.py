"""--workspace, where the provider leaves it to the core."""


def test_the_workspace_is_where_it_was_asked_for(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/a").write_text("a\n")
    place = tmp_path / "deep/place"
    box = moorage.sandbox(
        "--provider", "local", "--copy", tmp_path / "project", "--workspace", f"{place}/"
    )
    assert moorage.sh(box, "pwd; cat a") == f"{place}\na\n"

    # A fork on the same machine would be the same files.
    assert b"already has files" in moorage.run("sandbox", "fork", box, status=1).stderr
    assert (place / "a").read_text() == "a\n"
    assert [each["id"] for each in moorage.json("sandbox", "ls")] == [box]


def test_a_fork_keeps_it(moorage):
    box = moorage.sandbox("--workspace", "/tmp/place", "--setup", "echo made >a")
    fork = moorage.run("sandbox", "fork", box).stdout.decode().strip()
    assert moorage.sh(fork, "pwd; cat a") == "/tmp/place\nmade\n"


def test_bad_places_are_refused(moorage, tmp_path):
    def refusal(*options):
        done = moorage.run("sandbox", "create", *options, status=None)
        assert done.returncode
        return done.stderr.decode()

    for path in ["relative", "/", "/a/../b"]:
        assert "must be an absolute path" in refusal("--workspace", path)
    assert "overlaps" in refusal("--provider", "local", "--workspace", moorage.home)
    (tmp_path / "file").touch()
    assert "make the workspace" in refusal(
        "--provider", "local", "--workspace", tmp_path / "file/a"
    )
    assert "include: needs copy" in refusal("--include", "node_modules")
    assert moorage.json("sandbox", "ls") == []
