import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

MIB = 2**20


@pytest.fixture
def downloading_server(tmp_path, start_server, base_directory):
    """A server with no cached weights. Its mock hub sends 50 MiB of zeros, and 1 MiB more after `resume_download`."""
    resume_event = threading.Event()

    class MockHubHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {"Content-Length": 51 * MIB, "ETag": '"1"', "X-Repo-Commit": "a" * 40}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(bytes(50 * MIB))
            resume_event.wait(60)
            self.request.send(bytes(MIB))

    download_directory = tmp_path / "home" / "models" / "roberta-base" / "download"
    download_directory.mkdir(parents=True)
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(base_directory / name, download_directory / name)
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as hub:
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        env = {"MOTJUSTE_HOME": "home", "HF_HUB_CACHE": "hub", "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        with start_server(tmp_path, env=env) as server:
            server.resume_download = resume_event.set
            yield server
        resume_event.set()
        hub.shutdown()


# Playwright occupies the thread's event loop, so it must stop before another module's tests start.
@pytest.fixture(scope="module")
def browser():
    if not (chromium_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def shared_tab(browser, server):
    """A page, and a list of its script errors, Content Security Policy violations and external requests.

    The tests share it, because a new context starts several processes.
    """
    violations = []

    def record_policy_violation(console_message):
        if "Content Security Policy" in console_message.text:
            violations.append(console_message.text)

    def record_external_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            violations.append(request.url)

    context = browser.new_context(base_url=server.url, permissions=["clipboard-read", "clipboard-write"])
    context.on("weberror", lambda web_error: violations.append(web_error.error))
    context.on("console", record_policy_violation)
    context.on("request", record_external_request)
    yield context.new_page(), violations
    context.close()


@pytest.fixture
def page(shared_tab, server):
    """The shared page, which is reset after each test. Any violation fails the test."""
    page, violations = shared_tab
    viewport_size = page.viewport_size
    violations.clear()
    yield page
    # The UI saves its draft when it is unloaded, so the storage is cleared after that.
    page.unroute_all(behavior="ignoreErrors")
    page.goto(f"{server.url}/api/health")
    page.evaluate("localStorage.clear()")
    page.set_viewport_size(viewport_size)
    page.emulate_media(color_scheme="light")
    assert not violations
