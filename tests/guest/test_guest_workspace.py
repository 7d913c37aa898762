from guest import guest  # noqa: F401


def test_a_workspace_is_made_and_named_without_links(guest):
    top = guest.folder
    (top / "link").symlink_to(".")
    place = ["workspace/place", top / "link/work", "yes", top / "link", "/"]
    assert guest.run(*place).decode() == f"{top}/work\0{top}\0/\0"
    (top / "work/file").touch()
    assert guest.run(*place) == b""


def test_a_link_on_the_way_is_found(guest):
    (guest.folder / "a").mkdir()
    (guest.folder / "a/link").symlink_to("/")
    assert guest.run("workspace/find_link", guest.folder, "a/link/b/c") == b"a/link"
    assert guest.run("workspace/find_link", guest.folder, "a/b/c") == b""


def test_a_virtual_environment_gets_links_to_its_folders_and_copies_of_its_files(guest):
    mounted, place = guest.folder / "mounted", guest.folder / "place"
    (mounted / "bin").mkdir(parents=True)
    (mounted / ".gitignore").write_text("*")
    for _ in range(2):
        guest.run("workspace/venv", mounted, place)
    assert {path.name: path.is_symlink() for path in place.iterdir()} == {
        "bin": True,
        ".gitignore": False,
    }
