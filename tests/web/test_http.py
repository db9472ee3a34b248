"""The HTTP API: results, errors, limits, origin checks, logging and the OpenAPI description."""

import http.client
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.specs.openapi import checks

import motjuste
from motjuste.api.requests import RequestHandler
from motjuste.types import serialize_results
from motjuste.web.app import create_app
from motjuste.web.requests import MAX_BODY_BYTES
from motjuste.web.schemas import SuggestRecord

TEXT = "😀 Moving the archive was an enormous task."
SUGGEST_RECORD = {"text": TEXT, "target": "enormous"}


def post_record(server, route, record):
    """Return the JSON of a successful response."""
    return server.client.post(f"/api/{route}", json=record).raise_for_status().json()


def test_suggest_response_matches_python_api(server, suggester):
    for record, field, expected in [
        ({**SUGGEST_RECORD, "id": 7}, "suggestions", suggester.suggest(TEXT, "enormous")),
        ({"text": TEXT, "span": [37, 41], "top": 2}, "suggestions", suggester.suggest(TEXT, "task", top=2)),
        ({"text": TEXT, "top": 1}, "targets", suggester.suggest_all(TEXT, top=1)),
    ]:
        assert expected
        assert post_record(server, "suggest", record) == {field: serialize_results(expected)}


def test_search_response_matches_python_api(server):
    record = {"query": "waiting ? an answer", "top": 3}
    expected = motjuste.search(**record, index=server.directory / "index")
    assert expected[0].count == 1200
    assert post_record(server, "search", record) == {"phrases": serialize_results(expected)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_body_with_byte_order_mark_and_crlf_is_accepted(server, encoding):
    body = json.dumps(SUGGEST_RECORD, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    assert server.client.post("/api/suggest", content=body).json() == post_record(server, "suggest", SUGGEST_RECORD)


@pytest.mark.parametrize(
    ("route", "body", "expected_status", "expected_message"),
    [
        ("suggest", b"", 400, "not JSON"),
        ("suggest", b"[1]", 400, "not a JSON object"),
        ("suggest", b'{"text": "caf\xe9"}', 400, "not UTF-8"),
        pytest.param("suggest", b"[" * 100_000, 400, "nests", id="deep nesting"),
        ("suggest", {"query": "the ? dog"}, 422, "no `text`"),
        ("suggest", {"text": 5}, 422, "must be a string"),
        ("suggest", {**SUGGEST_RECORD, "target": "\ud800"}, 422, "not in the text"),
        ("suggest", {"text": TEXT, "span": [5, 500]}, 422, "out of range"),
        ("suggest", {**SUGGEST_RECORD, "top": float("nan")}, 422, "`top`"),
        ("suggest", {**SUGGEST_RECORD, "lang": "../en"}, 422, "Unknown language"),
        ("suggest", {**SUGGEST_RECORD, "model": "index"}, 422, "cannot choose the `model`"),
        ("suggest", {"text": "word " * 50_000}, 422, "motjuste batch"),
        ("search", SUGGEST_RECORD, 422, "no `query`"),
        ("search", {**SUGGEST_RECORD, "query": "a ?"}, 422, "both"),
        ("search", {"query": "the [ big dog"}, 422, "never closed"),
        ("search", {"query": "the ? dog", "index": "index"}, 422, "cannot choose the `index`"),
        ("word", {"text": TEXT}, 422, "span"),
        ("word", {"text": TEXT, "span": [-1, -1]}, 422, "span"),
        ("word", {"text": TEXT, "span": ["a", "a"]}, 422, "span"),
        ("word", {"text": [], "span": [0, 0]}, 422, "string"),
        ("unknown", SUGGEST_RECORD, 404, "Not Found"),
    ],
)
def test_invalid_request_returns_status_and_cause(server, route, body, expected_status, expected_message):
    response = server.client.post(f"/api/{route}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == expected_status
    assert expected_message in response.json()["error"]


def test_text_is_not_interpreted_as_file_path(server):
    # The server's working directory has a corpus.txt, which contains the target.
    response = server.client.post("/api/suggest", json={"text": "corpus.txt", "target": "waiting"})
    assert "not in the text" in response.json()["error"]


def test_oversized_content_length_is_rejected_before_body_is_sent(server):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/api/suggest", headers={"Content-Length": MAX_BODY_BYTES + 1})
    assert connection.getresponse().status == 413
    connection.close()


def test_oversized_chunked_body_is_rejected(server):
    response = server.client.post("/api/search", content=(bytes(10**6) for _ in range(9)))
    assert response.status_code == 413
    assert response.json()["error"].count("8 MB") == 1


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test:80"}, 403),
        ({"Origin": "https://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
    ],
)
def test_only_loopback_host_and_same_origin_are_accepted(server, headers, expected_status):
    assert server.client.post("/api/suggest", json=SUGGEST_RECORD, headers=headers).status_code == expected_status
    assert server.client.get("/", headers=headers).status_code == expected_status


def test_concurrent_responses_match_sequential_responses(server):
    requests = [("suggest", {**SUGGEST_RECORD, "text": f"Moving {n} boxes was an enormous task."}) for n in range(12)]
    requests += [("search", {"query": f"the ? of {n} boxes"}) for n in range(12)]
    with ThreadPoolExecutor(max_workers=16) as pool:
        concurrent_responses = list(pool.map(lambda request: post_record(server, *request), requests))
    assert all(results for response in concurrent_responses for results in response.values())
    assert concurrent_responses == [post_record(server, *request) for request in requests]


def test_log_contains_no_request_text(server):
    server.client.post("/api/suggest?zanzibar", json={"text": "A big zanzibar.", "target": "big"}).raise_for_status()
    assert server.client.post("/api/search", json={"query": "[ zanzibar"}).status_code == 422
    assert "zanzibar" not in server.log.read_text()


def test_internal_error_is_logged_without_its_message(monkeypatch, caplog):
    def raise_key_error(queries, **options):
        raise KeyError(*queries)

    handler = RequestHandler()
    monkeypatch.setattr(handler.searcher, "search_many", raise_key_error)
    client = TestClient(create_app(handler), base_url="http://localhost")
    assert client.post("/api/search", json={"query": "zanzibar ?"}).status_code == 500
    assert "KeyError" in caplog.text
    assert "zanzibar" not in caplog.text


def test_port_in_use_exits_with_one_line_that_names_the_flag(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_cli("serve", "--port", listener.getsockname()[1], timeout=60)
    (error_line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "--port" in error_line


def test_download_blocks_neither_other_requests_nor_sigint(downloading_server):
    client = downloading_server.client
    with ThreadPoolExecutor(max_workers=3) as pool:
        # One more than the scheduler runs at once in a queue.
        for _ in range(3):
            pool.submit(client.post, "/api/suggest", json=SUGGEST_RECORD)
        deadline = time.monotonic() + 60
        while not any((task["share"] or 0) > 0.05 for task in client.get("/api/health").json()["underway"]):
            assert time.monotonic() < deadline, "/api/health never reported the download's progress."
            time.sleep(0.05)
        assert client.post("/api/search", json={"query": "["}, timeout=30).status_code == 422
        downloading_server.process.send_signal(signal.SIGINT)
        assert downloading_server.process.wait(30) == -signal.SIGINT
    assert "Traceback" not in downloading_server.log.read_text()


def test_language_tag_with_region_is_accepted_and_matches_openapi_schema(server):
    response = post_record(server, "suggest", {**SUGGEST_RECORD, "lang": "en-US"})
    assert response["suggestions"]
    assert response == post_record(server, "suggest", {**SUGGEST_RECORD, "lang": "en"})
    for tag in ("en", "en-US", "fr-CA"):
        assert SuggestRecord(text=TEXT, lang=tag).lang == tag
    with pytest.raises(ValueError, match="should match pattern"):
        SuggestRecord(text=TEXT, lang="de-DE")


@pytest.fixture(scope="module")
def openapi_schema(server):
    return schemathesis.openapi.from_url(f"{server.url}/openapi.json")


@pytest.mark.parametrize("generation_mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("path", ["/api/suggest", "/api/search"])
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(data=strategies.data())
def test_responses_to_generated_requests_conform_to_openapi_schema(openapi_schema, path, generation_mode, data):
    case = data.draw(openapi_schema[path]["POST"].as_strategy(generation_mode=generation_mode))
    response_checks = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    case.call_and_validate(checks=response_checks, timeout=600)
