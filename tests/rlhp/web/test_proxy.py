"""The page behind a forwarder like a notebook's, and inside the notebook's own page."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.rlhp.web.browsers import press, settle

PREFIX = "/user/ann/proxy"


@pytest.fixture
def proxied(serve):
    """The forwarder removes its prefix, and sends its own Host."""
    run = serve()

    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            inner = http.client.HTTPConnection("127.0.0.1", run.port)
            inner.request(self.command, self.path[len(PREFIX) :], body, headers)
            with inner.getresponse() as reply:
                self.send_response_only(reply.status)
                for header in reply.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.read())
            inner.close()

        do_GET = do_POST = do_PUT = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield run, f"http://127.0.0.1:{proxy.server_port}{PREFIX}/{run.page.url.split('/')[3]}"
        proxy.shutdown()


def test_labels_and_undo_pass_a_forwarder_and_the_page_can_be_framed(proxied, visit, tmp_path):
    run, url = proxied
    tab = visit(url)
    press(tab, "l", "r", "z", "e")
    settle(run, ["left", "equal"])
    (tmp_path / "notebook.html").write_text(f'<iframe src="{url}/#history" width=900 height=600>')
    tab.goto((tmp_path / "notebook.html").as_uri())
    tab.frame_locator("iframe").locator("#changes [data-choice=right]").click()
    settle(run, ["left", "right"])
