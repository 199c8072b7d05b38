"""A real S3 server on loopback, behind a relay that can delay and fail requests."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from support import copy_into, free_port, wait_until

from fewlabel import FewLabelError, Run, label
from fewlabel.cli.app import main
from fewlabel.shards.store import vectors_in

RCLONE = shutil.which("rclone")
pytestmark = pytest.mark.skipif(
    not RCLONE
    or b"--auth-key"
    not in subprocess.run([RCLONE, "serve", "s3", "--help"], capture_output=True).stdout,
    reason="needs rclone 1.65 or newer, which `tasks.py test` installs where micromamba is",
)


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.seen.append(request := f"{self.command} {self.path}")
        fault = next(server.faults.get(request, iter(())), None)
        if fault == "fail":
            return self.send_error(503)
        time.sleep(1 if fault == "slow" else 0)
        with closing(HTTPConnection("127.0.0.1", server.s3_port)) as s3:
            s3.request(self.command, self.path, body or None, dict(self.headers))
            content = (reply := s3.getresponse()).read()
        self.send_response_only(reply.status)
        headers = {k: v for k, v in reply.getheaders() if k != "Transfer-Encoding"}
        for header in ({"Content-Length": len(content)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@pytest.fixture
def s3(tmp_path, monkeypatch):
    (bucket := tmp_path / "s3/bucket").mkdir(parents=True)
    command = [RCLONE, "serve", "s3", bucket.parent, "--auth-key=user,secret", "--config="]
    command += [f"--addr=127.0.0.1:{(port := free_port())}", "--dir-cache-time=0", "--quiet"]
    with subprocess.Popen(command) as rclone, ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.s3_port, relay.seen, relay.faults = port, [], {}
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        settings = {
            "EC2_METADATA_DISABLED": "true",
            "ENDPOINT_URL": f"http://127.0.0.1:{relay.server_port}",
            "ACCESS_KEY_ID": "user",
            "SECRET_ACCESS_KEY": "secret",
            "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
            "CONFIG_FILE": str(tmp_path / "none"),
        }
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        try:
            wait_until(lambda: is_listening(port), 30)
            yield SimpleNamespace(bucket=bucket, seen=relay.seen, faults=relay.faults)
        finally:
            relay.shutdown()
            rclone.kill()


def test_images_and_vectors_on_s3_survive_pages_delays_and_failures(s3, example, tmp_path):
    copy_into(s3.bucket / "photos/site 1", example.paths[:40])
    for number in range(1000):  # they fill the listing's first page
        (s3.bucket / f"photos/site 1/-{number}.txt").touch()
    s3.faults["GET /bucket/photos/site%201/003.png"] = faults = iter(["fail", "slow"])
    command = ["embed", "s3://bucket/photos", "--out", "s3://bucket/vectors.parquet"]
    assert main(command) == 0
    assert not list(faults)
    assert any("continuation-token" in request for request in s3.seen)
    stored = pq.read_table(s3.bucket / "vectors.parquet")
    assert (vectors_in(stored) == example.embedded.vectors[:40]).all()

    s3.seen.clear()
    copy_into(s3.bucket / "photos/site 2", example.paths[40:41])
    assert main(command) == 0
    assert {r for r in s3.seen if r.startswith("GET") and r.endswith(".png")} == {
        "GET /bucket/photos/site%202/040.png"
    }

    given = {f"site 1/{name}": example.truth[name] for name in example.embedded.file_names[:20]}
    from_vectors = label("s3://bucket/vectors.parquet", given)
    run = Run(tmp_path / "run", "s3://bucket/photos")
    run.give(given)
    Run(run).write(from_images := Run(run).fit())
    assert from_images.labels.tolist() == from_vectors.labels.tolist()
    assert from_images.summary["images"] == "s3://bucket/photos"
    assert "data:image" in (run.folder / "report.html").read_text("utf-8")


def test_a_file_that_keeps_failing_stops_the_job_and_is_not_skipped(s3, example, tmp_path, capsys):
    copy_into(s3.bucket / "photos", example.paths[:3])
    s3.faults["GET /bucket/photos/001.png"] = repeat("fail")
    command = ["embed", "s3://bucket/photos", "--out", str(tmp_path / "vectors.parquet")]
    assert main(command) == 2
    assert "Cannot use s3://bucket/photos/001.png" in capsys.readouterr().err
    s3.faults.clear()
    assert main(command) == 0
    assert len(pq.read_table(tmp_path / "vectors.parquet")) == 3


def test_missing_credentials_and_wrong_addresses_get_one_line(s3, example, monkeypatch):
    copy_into(s3.bucket / "photos", example.paths[:3])
    with pytest.raises(FewLabelError, match="s3://bucket/typo does not exist"):
        label("s3://bucket/typo")
    with pytest.raises(FewLabelError, match="set AWS_ENDPOINT_URL to its S3 interface"):
        label("gs://bucket/photos")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(FewLabelError, match=r"^Cannot use s3://bucket/photos .*AWS_ACCESS_KEY_ID"):
        label("s3://bucket/photos")


def test_the_metadata_address_is_off_before_a_client_is_made(monkeypatch):
    from fewlabel.shards import places

    def no_client(**_):
        return os.environ["AWS_EC2_METADATA_DISABLED"]

    monkeypatch.setattr("pyarrow.fs.S3FileSystem", no_client)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    assert places._s3.__wrapped__(()) == "true"
