"""Takes scripted tasks through to landing with real package managers: sandbox on, and no settings.

.venv/bin/python -m scripts.ecosystems [NAME...]

It needs the package registries, and pip, uv, npm, pnpm, cargo and pre-commit on PATH, from outside swarm's own
environment. What it fetches is thrown away.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.model import bash, done, use
from tests.support.world import PROGRAMS, World

# How the package managers find and trust their registries. No model's variable is among them.
PASSED_ON = ("PIP_", "UV_", "npm_config_", "COREPACK_", "RUSTUP_", "SSL_CERT_", "NODE_EXTRA_CA_CERTS")
SETTINGS = (".npmrc", ".config/pip/pip.conf", ".config/uv/uv.toml")
SETUPTOOLS = '[build-system]\nrequires = ["setuptools>=64"]\nbuild-backend = "setuptools.build_meta"\n'
PROJECT = '[project]\nname = "pkg"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = []\n'
NODE_TEST = "require('node:test')('works', () => require('node:assert').ok(%s));\n"
CASES = {}


def case(function):
    CASES[function.__name__.replace("_", "-")] = function


def run(world, command):
    """As the user would, in their checkout."""
    ran = subprocess.run(command, shell=True, cwd=world.repo, env=world.env, capture_output=True, text=True)
    assert ran.returncode == 0, f"{command}:\n{ran.stdout}{ran.stderr}"


def digest(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in paths)).hexdigest()


def expect(world, good, changes, bad=None):
    """The command `good` lands as exactly these changes, `bad` is refused by the check, and the user's things stay."""
    run(world, "git add -A && git commit -q --allow-empty -m 'The project'" if world.has("README.md") else "true")
    theirs = [world.repo / name for name in (".venv", "node_modules", ".git/hooks")]
    before = [*map(digest, theirs), world.read(".git/config")]
    landed = world.add("good", bash(good), done(), use("release_task", reason="It was refused."))
    if bad:
        world.add("bad", bash(bad), done(), use("release_task", reason="It was refused."))
    world.env["SWARM_MAX_ATTEMPTS"] = "1"  # else the script is only played again
    output = world.launch("start", "--workers", 1, "--sandbox", "on").finish(1 if bad else 0, seconds=900)
    assert world.landed() == [landed], f"{output}\n{world.model.of('good')[-1].heard}"
    assert not world.model.of("good")[1].failed, world.model.of("good")[1].last
    assert (found := set(world.git("diff", "--name-only", "HEAD^", "HEAD").split())) == set(changes.split()), found
    assert not bad or "Not accepted, since the check" in world.model.of("bad")[2].last, world.model.of("bad")[2].last
    assert before == [*map(digest, theirs), world.read(".git/config")], "the user's environment changed"
    assert not world.git("status", "--porcelain")


def python_package(world, top, pyproject):
    test = "def test_it():\n    from pkg import old\n    assert old.VALUE == 1\n"
    files = {f"{top}pkg/__init__.py": "", f"{top}pkg/old.py": "VALUE = 1\n", "tests/test_pkg.py": test}
    world.write(files | {"pyproject.toml": pyproject, ".gitignore": ".venv\n*.egg-info\n_version.py\n"})


def editable(world, more=""):
    run(world, f"python3 -m venv .venv && .venv/bin/pip install -q -e . pytest {more}")


def pip_project(world, top):
    new_test = "printf 'def test_new():\\n    import pkg.new\\n' > tests/test_new.py"
    good = f"touch {top}pkg/new.py && {new_test} && pytest -q"
    expect(world, good, f"{top}pkg/new.py tests/test_new.py", bad=f"rm {top}pkg/old.py")


@case
def pip_flat(world):
    python_package(world, "", f'{SETUPTOOLS}{PROJECT}[tool.setuptools]\npackages = ["pkg"]\n')
    editable(world)
    pip_project(world, "")


@case
def pip_src(world):
    """Its _version.py is generated, ignored and imported."""
    build = SETUPTOOLS.replace('>=64"', '>=64", "setuptools-scm"')
    project = PROJECT.replace('version = "1"', 'dynamic = ["version"]')
    python_package(world, "src/", f'{build}{project}[tool.setuptools_scm]\nversion_file = "src/pkg/_version.py"\n')
    world.write({"src/pkg/__init__.py": "from pkg._version import version\n"})
    editable(world)
    pip_project(world, "src/")


@case
def pip_setup(world):
    """The one case with a setting: `setup` is pip, and the task adds a dependency."""
    python_package(world, "src/", SETUPTOOLS + PROJECT)
    world.write({"swarm.toml": 'setup = "pip install -q -e ."\n'})
    editable(world)
    good = (
        """sed -i 's/^dependencies.*/dependencies = ["six"]/' pyproject.toml && echo 'import six' >> src/pkg/old.py"""
    )
    expect(world, good, "pyproject.toml src/pkg/old.py", bad="rm src/pkg/old.py")


@case
def uv(world):
    """pytest is in an extra, and the task adds a dependency."""
    python_package(world, "src/", f'{SETUPTOOLS}{PROJECT}[project.optional-dependencies]\ntest = ["pytest"]\n')
    run(world, "uv sync -q --extra test")
    edits = (
        """sed -i 's/^dependencies.*/dependencies = ["six"]/' pyproject.toml && echo 'import six' >> src/pkg/old.py"""
    )
    expect(world, f"uv run pytest -q && {edits}", "pyproject.toml uv.lock src/pkg/old.py", bad="rm src/pkg/old.py")


def manifest(name, **fields):
    return json.dumps({"name": name, "version": "1.0.0", **fields}, indent=2) + "\n"


@case
def npm(world):
    """The task adds a dependency."""
    package = manifest("pkg", scripts={"test": "node --test"}, dependencies={"is-number": "7.0.0"})
    world.write(
        {"package.json": package, "a.test.js": NODE_TEST % "require('is-number')(1)", ".gitignore": "node_modules"}
    )
    run(world, "npm install")
    good = """npm test && npm pkg set dependencies.ms=2.1.3 && echo "require('ms');" >> a.test.js"""
    expect(world, good, "package.json package-lock.json a.test.js", bad="sed -i 's/(1)/([])/' a.test.js")


@case
def pnpm(world):
    """A workspace whose root has no test script, and which does not ignore node_modules."""
    app = manifest("app", scripts={"test": "node --test"}, dependencies={"lib": "workspace:*"})
    world.write({"package.json": manifest("root"), "pnpm-workspace.yaml": "packages: [app, lib]\n"})
    world.write({"app/package.json": app, "app/a.test.js": NODE_TEST % "require('lib')(1)"})
    world.write({"lib/package.json": manifest("lib", dependencies={"is-number": "7.0.0"})})
    world.write({"lib/index.js": "module.exports = require('is-number');\n"})
    run(world, "pnpm install --lockfile-only")
    expect(world, "pnpm -r test && echo '// A note.' >> lib/index.js", "lib/index.js", bad="echo > lib/index.js")


@case
def cargo(world):
    """No lockfile, and target/ is not ignored."""
    code = "pub fn one() -> u8 { 1 }\n#[test]\nfn works() { assert_eq!(one(), 1); }\n"
    world.write({"Cargo.toml": '[package]\nname = "pkg"\nversion = "1.0.0"\nedition = "2021"\n', "src/lib.rs": code})
    expect(
        world, "echo '// A note.' >> src/lib.rs && cargo test", "src/lib.rs", bad="sed -i 's/{ 1 }/{ 2 }/' src/lib.rs"
    )
    assert len(list(world.home.glob(".local/share/swarm/*/*/*/target"))) >= 2, "target/ was not kept"


@case
def pre_commit(world):
    """A hook whose environment the user has installed."""
    hook = {"id": "six", "name": "six", "language": "python", "entry": "python -c 'import six'"}
    hooks = [hook | {"additional_dependencies": ["six"]}]
    world.write({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})})
    run(world, "pre-commit install --install-hooks")
    expect(world, "echo a > a.txt", "a.txt")


@case
def empty(world):
    """No commit at all. The task brings the first tests."""
    shutil.rmtree(world.repo)
    world.git("init", "-qb", "trunk", str(world.repo), cwd=world.root)
    package = manifest("pkg", scripts={"test": "node --test"})
    expect(
        world, f"""echo '{package}' > package.json && echo "{NODE_TEST % 1}" > a.test.js""", "package.json a.test.js"
    )


def unpack(world, fetch):
    """Fills the repository from a source package."""
    run(world, f"mkdir ../download && cd ../download && {fetch}")
    (archive,) = (world.root / "download").iterdir()
    with tarfile.open(archive) as package:
        package.extractall(world.root / "source", filter="data")
    (source,) = (world.root / "source").iterdir()
    shutil.copytree(source, world.repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.egg-info"))
    (world.repo / ".git/info/exclude").write_text(".venv\n*.egg-info\n__pycache__\n")


@case
def itsdangerous(world):
    unpack(world, "pip download -q --no-deps --no-binary itsdangerous itsdangerous==2.2.0")
    editable(world, "freezegun")
    module = "src/itsdangerous/encoding.py"
    expect(world, f"echo '# A note.' >> {module}", module, bad=f'sed -i \'s/">Q"/"<Q"/\' {module}')


@case
def toolz(world):
    unpack(world, "pip download -q --no-deps --no-binary toolz toolz==1.0.0")
    editable(world)
    module = "toolz/itertoolz.py"
    expect(world, f"echo '# A note.' >> {module}", module, bad=f"sed -i 's/return len(seq)$/return 0/' {module}")


@case
def concat_map(world):
    """It has no lockfile."""
    unpack(world, "npm pack --silent concat-map@0.0.1")
    expect(world, "echo '// A note.' >> index.js", "index.js", bad="sed -i 's/var res = ../var res = [0]/' index.js")


def equip(world):
    """Gives the world this machine's package managers, and takes swarm's own Python off its PATH."""
    world.env |= {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    folders = [folder for folder in os.environ["PATH"].split(os.pathsep) if Path(folder) != PROGRAMS]
    world.env["PATH"] = os.pathsep.join([str(Path(sys.base_prefix, "bin")), *folders])
    world.env.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    for name in SETTINGS:
        if (Path.home() / name).exists():
            (world.home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path.home() / name, world.home / name)


def main(names):
    if unknown := set(names) - set(CASES):
        sys.exit(f"There is no case {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    failures = 0
    for name in names or CASES:
        # Not under /tmp, which the sandbox replaces.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
            equip(world)
            try:
                CASES[name](world)
                print(f"{name}: ok", flush=True)
            except AssertionError as error:
                failures += 1
                print(f"{name}: FAILED\n{error}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
