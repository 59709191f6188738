"""Each way to get dntrace gives a program that records and reports far from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from agent import make_certificate, total
from backends import Backend
from harness import BUILD, DNTRACE, PATIENCE, TOP, figure

pytestmark = pytest.mark.plain


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def package(kind):
    return Path(run(TOP / "build-aux/package", kind).strip())


def records_and_reports(app, *program, cwd="/"):
    app.send("split 1500")
    output = run(*program, "collect-linux", "-p", app.pid, "--profile", "thread-time", "--duration", "1s", "-o", "away.nettrace", cwd=cwd)
    return "Lab!Lab.Cpu.Heavy(int)" in output + run(*program, "report", "away.nettrace", "topN", "--inclusive", "-n", "40", cwd=cwd)


@pytest.mark.full
def test_the_debian_package_made_from_the_tarball(app, tmp_path):
    deb = package("deb")
    run("dpkg-deb", "--extract", deb, tmp_path)
    assert "libtracefs1" in run("dpkg-deb", "--field", deb, "Depends")
    for name in "man/man1/dntrace-collect-linux.1.gz", "bash-completion/completions/dntrace", "doc/dntrace/recording.md":
        assert (tmp_path / "usr/share" / name).exists()
    assert records_and_reports(app, tmp_path / "usr/bin/dntrace", cwd=tmp_path)


@pytest.mark.full
def test_distcheck():
    assert "ready for distribution" in run("make", "-C", BUILD, f"-j{os.cpu_count()}", "distcheck")


@pytest.mark.full
def test_a_build_from_a_git_url_installs(app, tmp_path):
    if subprocess.run(["git", "-C", TOP, "rev-parse", "HEAD"], capture_output=True).returncode:
        pytest.skip("this is no git checkout")
    run("git", "clone", "--quiet", TOP.as_uri(), tmp_path / "clone")
    run("bash", "-ec", f'. build-aux/setup.sh; build_dntrace "$BUILD" --prefix={tmp_path}/usr; make -C build install', cwd=tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
    assert records_and_reports(app, tmp_path / "usr/bin/dntrace", cwd=tmp_path)


def test_the_static_binary_alone_in_an_empty_root(app, tmp_path):
    shutil.copy(package("static"), tmp_path / "dntrace")
    assert figure("MB", (tmp_path / "dntrace").stat().st_size / 1e6) < 8
    (tmp_path / "proc").mkdir()
    assert records_and_reports(app, "unshare", f"--root={tmp_path}", "--mount-proc", "/dntrace")


def test_the_static_binary_pushes_over_tls(app, tmp_path):
    def push(server, *options):
        command = ["unshare", f"--root={tmp_path}", "--mount-proc", "/dntrace", "agent", "-p", str(app.pid), "--duration", "500ms"]
        return subprocess.run([*command, "--pyroscope", server.url, *options], capture_output=True, text=True, timeout=PATIENCE)

    shutil.copy(package("static"), tmp_path / "dntrace")
    (tmp_path / "proc").mkdir()
    right, misnamed = make_certificate(tmp_path / "right"), make_certificate(tmp_path / "misnamed", "DNS:other.invalid")
    app.send("split 600000")
    with Backend(certificate=right).start() as server, Backend(certificate=misnamed).start() as impostor:
        for result, cause in (push(server, "--ca-file", "/misnamed"), "self-signed"), (push(impostor, "--ca-file", "/misnamed"), "mismatch"):
            assert result.returncode == 2 and "certificate is refused" in result.stderr and cause in result.stderr
        assert not server.requests and not impostor.requests
        assert push(server, "--ca-file", "/right").returncode == 0
    assert total(server.named("process_cpu"), "Cpu.Split") > 0


@pytest.mark.full
def test_the_tarball_builds_after_one_step(tmp_path):
    run("tar", "-xf", package("tarball"), "-C", tmp_path, "--strip-components=1")
    run("bash", "-ec", f"build-aux/install-dependencies; ./configure CFLAGS=-O0; make -j{os.cpu_count()} dntrace", cwd=tmp_path)
    assert run(tmp_path / "dntrace", "--version").startswith("dntrace ")


@pytest.mark.parametrize("line, expected", [
    ("col", {"collect", "collect-linux"}),
    ("collect-linux --pro", {"--process-id", "--probe", "--profile", "--providers"}),
    ("collect-linux --profile gc", {"gc-verbose", "gc-collect"}),
    ("convert trace.nettrace --format p", {"perf", "pprof"}),
    ("report trace.nettrace t", {"topN", "tree", "threads"}),
])
def test_bash_completion(line, expected):
    script = f'. {TOP}/completion/dntrace; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _dntrace; echo "${{COMPREPLY[@]}}"'
    assert set(run("bash", "-c", script, "bash", DNTRACE, *line.split()).split()) == expected
