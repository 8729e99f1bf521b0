import pytest

KEY = """
    import sys
    sys.path.append("{site}")
    from gridrun.keys import Fingerprinter, Unfingerprintable
    import toy
    def key():
        try:
            found = Fingerprinter().of(toy.run)
        except Unfingerprintable as error:
            return error
        return found.digest, found.user_code
"""


def install(project, site, name="toy", *, row="a", requires="", extra_rows=""):
    project.write(f"{site}/{name}/__init__.py", "def run(): return 1")
    info = f"{site}/{name}_dist-1.0.dist-info"
    project.write(f"{info}/METADATA", f"Name: {name}-dist\nVersion: 1.0\n{requires}")
    project.write(f"{info}/RECORD", f"{extra_rows}{name}/__init__.py,sha256={row},1\n")


def key(project, site):
    return project.python(KEY.format(site=project.folder / site) + "    print(key())")


def test_a_library_counts_by_its_build_and_those_it_requires(project):
    requires = "Requires-Dist: Base.Dist>=1\nRequires-Dist: spare-dist; extra == 'all'\n"
    local = (
        "../../bin/toy,sha256=x,1\ntoy/__pycache__/a.pyc,,\ntoy_dist-1.0.dist-info/INSTALLER,x,1\n"
    )
    for site in "ab":
        install(project, site, requires=requires, extra_rows=local * (site == "b"))
        install(project, site, "base")
        install(project, site, "spare", row=site)
    before = key(project, "a")
    assert key(project, "b") == before
    assert before.endswith("False)")
    install(project, "a", requires=requires, row="edited")
    install(project, "b", "base", row="edited")
    assert len({before, key(project, "a"), key(project, "b")}) == 3


def test_an_editable_install_is_user_code(project):
    project.write("toy.py", "def run(): return 1")
    project.write("site/toy-1.0.dist-info/METADATA", "Name: toy\nVersion: 1.0\n")
    project.write("site/toy-1.0.dist-info/RECORD", "toy.pth,sha256=a,1\n")
    assert key(project, "site").endswith("True)")


@pytest.mark.parametrize("first", ["", "key()"])
def test_a_library_upgraded_after_its_import_has_no_fingerprint(project, first):
    install(project, "site")
    upgrade = f"""
    {first}
    open(toy.__file__, "w").write("def run(): return 22")
    open("site/toy_dist-1.0.dist-info/RECORD", "w").write("toy/__init__.py,sha256=b,1")
    print(key())
    """
    printed = project.python(KEY.format(site=project.folder / "site") + upgrade)
    assert "`toy-dist`, which changed on disk" in printed


def test_a_library_installed_and_then_imported_is_fine(project):
    install(project, "site")
    touch = "    import os, gridrun.keys; os.utime('site/toy_dist-1.0.dist-info/RECORD')\n"
    script = touch + KEY.format(site=project.folder / "site") + "    print(key())"
    assert project.python(script) == key(project, "site")


def test_a_worker_and_a_stored_record_notice_another_build(project):
    install(project, "site")
    start = KEY.format(site=project.folder / "site").replace("import toy", "import pickle")
    project.python(f"""{start}
    from gridrun.keys import Reads
    with Reads() as reads:
        import toy
    fingerprinter = Fingerprinter()
    fingerprinter.of(toy.run)
    pickle.dump((fingerprinter.manifest(), reads.found), open("sent", "wb"))
    """)
    check = f"""{start}
    from gridrun.keys import ReadChecker
    manifest, found = pickle.load(open("sent", "rb"))
    print(manifest.differences(), ReadChecker().changed(found))
    """
    assert project.python(check) == "[] None"
    install(project, "site", row="edited")
    assert project.python(check) == "['toy-dist'] the library `toy` changed"
