"""Chromium opens the pages in frames of three widths, and a script outside them measures what it laid out."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from made_up_results import full_run
from scops.bench.report.page import render

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --dump-dom"
)
HOSTILE = "\"'></title></style><img src=/leak><script>window.ran=1</script>" + "W" * 80
MEASURE = """<link rel=icon href="data:,"><script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => {
  const page = frame.document, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(folded => folded.open = true);
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    subject: page.querySelector(".subject").textContent,
    scripts: page.scripts.length + (frame.ran ?? 0),
    pictures: all("img").map(picture => picture.naturalWidth),
    shortestTrack: Math.min(...all(".track").map(track => track.offsetWidth)),
    requests: frame.performance.getEntriesByType("resource").map(request => request.name),
  };
}));
</script>"""


def open_in_browser(pages, folder):
    """The DOM of the page "/" once it has loaded, and every path that the browser asked for."""
    asked = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        flags = [*FLAGS.split(), f"--user-data-dir={folder}", "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1"]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        try:
            command = [BROWSER, *flags, f"http://127.0.0.1:{server.server_port}/"]
            return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout, asked
        finally:
            server.shutdown()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_pages_fit_wide_and_narrow_keep_names_as_text_show_their_pictures_and_ask_for_nothing(tmp_path):
    plain, hostile = ("plain", full_run()), (HOSTILE, full_run(HOSTILE))
    runs = {"/plain": [plain], "/hostile": [hostile], "/three": [hostile, plain, plain]}
    # Without its policy, which would hide a script or a request that got into the page.
    pages = {path: re.sub("<meta http-equiv[^>]*>", "", render(each)) for path, each in runs.items()}
    frames = [(path, width) for path in pages for width in (360, 880, 1400)]
    pages["/"] = MEASURE + "".join(f"<iframe src={path} width={width} height=800></iframe>" for path, width in frames)

    dom, asked = open_in_browser(pages, tmp_path)

    assert asked == set(pages)
    measured = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    for (path, width), found in zip(frames, measured, strict=True):
        assert (found["overflow"], found["scripts"], found["requests"]) == (0, 0, []), (path, width)
        assert runs[path][0][1].device.name in found["subject"]
        assert found["pictures"] == [8] * len(runs[path])
        assert found["shortestTrack"] > 120, (path, width)
