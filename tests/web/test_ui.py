"""Drive the web UI in Chromium."""

import random
import re

import pytest
from playwright.sync_api import expect

TEXT = "Moving the archive was an enormous task."
TEXT_WITH_HTML = "<script>alert(1)</script> **It** was a <img src=x onerror=alert(1)> big <b>task</b>."


def get_textarea(page):
    return page.get_by_role("textbox", name="Your text")


def open_editor(page, text, url="/"):
    """Load the Write view, enter `text`, and return the textarea."""
    page.goto(url)
    textarea = get_textarea(page)
    textarea.fill(text)
    return textarea


def request_suggestions(page, target, *, select=False):
    """Put the caret inside `target`, or select it, and return the options that are then listed."""
    get_textarea(page).evaluate(
        """(textarea, [target, select]) => {
            const start = textarea.value.indexOf(target);
            textarea.focus();
            if (select) textarea.setSelectionRange(start, start + target.length);
            else textarea.setSelectionRange(start + 1, start + 1);
        }""",
        [target, select],
    )
    return wait_for_options(page, target)


def wait_for_options(page, target):
    expect(page.get_by_role("listbox", name=f"In place of {target}")).to_have_attribute("aria-busy", "false")
    return page.get_by_role("listbox").get_by_role("option")


@pytest.fixture(scope="module", autouse=True)
def _preload_models(browser, server):
    """With an empty cache, the downloads take longer than Playwright's timeout."""
    server.client.post("/api/suggest", json={"text": TEXT, "target": "task"})
    server.client.post("/api/search", json={"query": "the ? dog"})


def test_suggestion_is_accepted_replaced_undone_and_copied_with_mouse(page, suggester):
    first_text, second_text = (suggestion.edit.apply(TEXT) for suggestion in suggester.suggest(TEXT, "enormous", top=2))
    textarea = open_editor(page, TEXT)
    # The highlight gives the word's coordinates. The caret then moves away, so that the click has to bring it back.
    request_suggestions(page, "enormous")
    word_box = page.locator("#editor-mirror mark").bounding_box()
    request_suggestions(page, "archive")
    page.mouse.click(word_box["x"] + word_box["width"] / 2, word_box["y"] + word_box["height"] / 2)
    options = wait_for_options(page, "enormous")
    expect(options.first).to_contain_text(first_text)

    options.first.dblclick()
    expect(textarea).to_have_value(first_text)
    options.nth(1).click()
    expect(textarea).to_have_value(second_text)
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == first_text


def test_suggestion_is_accepted_and_undone_with_keyboard_only(page, suggester):
    typed_text = "It was a big"
    edited_text = suggester.suggest(typed_text, "big")[1].edit.apply(typed_text)
    page.goto("/")
    page.keyboard.type(typed_text)
    wait_for_options(page, "big")
    for key in ("Tab", "ArrowDown", "Enter", "."):
        page.keyboard.press(key)
    expect(get_textarea(page)).to_have_value(f"{edited_text}.")
    for shortcut, expected in [
        ("Control+z", edited_text),
        ("Control+z", typed_text),
        ("Control+Shift+z", edited_text),
        ("Control+y", f"{edited_text}."),
    ]:
        page.keyboard.press(shortcut)
        expect(get_textarea(page)).to_have_value(expected)


def test_phrase_after_surrogate_pairs_is_highlighted_and_replaced(page, suggester):
    text = "👩‍👩‍👧 𝒳 marks it.\n\n😀 They put off the vote 😀."
    textarea = open_editor(page, text)
    options = request_suggestions(page, "put off", select=True)
    expect(page.locator("#editor-mirror mark")).to_have_text("put off")
    options.first.click()
    expect(textarea).to_have_value(suggester.suggest(text, "put off")[0].edit.apply(text))


def test_offsets_convert_between_utf_16_and_code_points(page):
    page.goto("/")
    text = "😀a𝒳𝒳é😀"
    offset_pairs = [[offset, len(text[:offset].encode("utf-16-le")) // 2] for offset in range(len(text) + 1)]
    converted_pairs = page.evaluate(
        """async ([text, offsetPairs]) => {
            const { toCodePointOffset, toUtf16Offset } = await import("/static/offsets.js");
            return offsetPairs.map(([codePointOffset, utf16Offset]) => [
                toCodePointOffset(text, utf16Offset),
                toUtf16Offset(text, codePointOffset),
            ]);
        }""",
        [text, offset_pairs],
    )
    assert converted_pairs == offset_pairs


def test_random_edits_are_undone_and_redone_in_textarea_and_mirror(page):
    rng = random.Random(0)
    versions = [""]
    while len(versions) < 40:
        text = versions[-1]
        start, end = sorted(rng.choices(range(len(text) + 1), k=2))
        replacement = "".join(rng.choices(["😀", "😁", "e", "\u0301", "\n", " ", "word"], k=rng.randrange(6)))
        if replacement != text[start:end]:
            versions.append(text[:start] + replacement + text[end:])
    page.goto("/")
    snapshots = page.evaluate(
        """async (versions) => {
            const { editor } = await import("/static/editor.js");
            const mirror = document.getElementById("editor-mirror");
            for (const text of versions) editor.replaceText(text);
            return ["undo", "redo"].flatMap((command) => versions.map(() => {
                editor[command]();
                return [editor.textarea.value, [...mirror.children].map((line) => line.textContent).join("\\n")];
            }));
        }""",
        versions[1:],
    )
    expected_texts = [*reversed(versions[:-1]), *versions[1:]]
    assert snapshots == [[text, text] for text in expected_texts]


def test_stale_suggestion_does_not_overwrite_newer_input(page):
    textarea = open_editor(page, TEXT)
    options = request_suggestions(page, "enormous")
    page.route("**/api/word", lambda route: None)  # Later requests never get a response.
    page.keyboard.press("End")
    page.keyboard.type(" More")
    options.first.click()
    expect(textarea).to_have_value(f"{TEXT} More")


def test_french_suggestion_shows_its_caution(page, server):
    text = "Je suis triste ce soir."
    suggestions = server.client.post("/api/suggest", json={"text": text, "target": "triste"}).json()["suggestions"]
    index, suggestion = next((index, item) for index, item in enumerate(suggestions) if item["caution"])
    textarea = open_editor(page, text)
    option = request_suggestions(page, "triste").nth(index)
    expect(option).to_contain_text(suggestion["caution"])
    option.click()
    edit = suggestion["edit"]
    expect(textarea).to_have_value(text[: edit["start"]] + edit["text"] + text[edit["end"] :])


def test_unsupported_language_error_points_to_language_menu(page):
    open_editor(page, "Der Umzug des Archivs war eine sehr große Aufgabe, und wir haben die Briefe nicht gefunden")
    expect(page.locator("#hint")).to_contain_text("in the language menu")


def test_language_tag_in_url_selects_its_language(page):
    for tag, expected in [("en-US", "en"), ("FR_ca", "fr"), ("de-DE", "")]:
        page.goto(f"/#search?q=&lang={tag}")
        expect(page.get_by_role("combobox", name="Language of the text")).to_have_value(expected)


def test_html_in_text_and_query_is_not_parsed(page):
    open_editor(page, TEXT_WITH_HTML)
    expect(request_suggestions(page, "big").first).to_contain_text("<b>task</b>")
    expect(page.locator("#editor-mirror")).to_have_text(TEXT_WITH_HTML)
    page.goto("/#search?q=<img src=x> ? <b>")
    expect(page.get_by_role("rowheader").first).to_contain_text(re.compile(r"< ?img"))
    expect(page.locator("main").locator("img, b, script")).to_have_count(0)


def test_latex_prose_gets_suggestions_and_math_does_not(page):
    open_editor(page, "\\section{Scale}\nA huge caf\\'e, as $large + 1$ shows.")
    expect(request_suggestions(page, "caf\\'e").first).to_be_visible()
    page.keyboard.press("End")
    for _ in range(len("ge + 1$ shows.")):
        page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("listbox", name="Suggestions")).to_have_attribute("aria-busy", "false")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(0)


def test_draft_persists_across_reloads_and_tabs(page):
    textarea = open_editor(page, TEXT)
    page.reload()
    expect(textarea).to_have_value(TEXT)
    second_tab = page.context.new_page()
    open_editor(second_tab, "Newer words.")
    expect(textarea).to_have_value("Newer words.")
    second_tab.close()
    page.reload()
    expect(textarea).to_have_value("Newer words.")


def test_released_storage_keys_are_read(page):
    with page.add_init_script(
        """localStorage.setItem("motjuste.draft", "Un brouillon.");
        localStorage.setItem("motjuste.lang", "fr");
        localStorage.setItem("motjuste.theme", "dark");"""
    ):
        page.goto("/#write")
    expect(get_textarea(page)).to_have_value("Un brouillon.")
    expect(page.get_by_role("combobox", name="Language of the text")).to_have_value("fr")
    expect(page.get_by_role("button", name="Dark theme", pressed=True)).to_be_visible()


def test_storage_quota_error_is_reported(page):
    with page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }"):
        open_editor(page, TEXT)
    expect(page.get_by_text("cannot keep this draft")).to_be_visible()


def test_text_files_are_decoded_and_binary_files_are_rejected(page):
    def open_file(name, content):
        page.locator("#file-input").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
        expect(page.locator("#notice")).to_contain_text(name)

    file_text = "L’été fut très chaud à Nîmes.\nÇa dépend du cœur.\n"
    textarea = open_editor(page, TEXT)
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        open_file(f"{encoding}.md", file_text.replace("\n", "\r\n").encode(encoding))
        expect(textarea).to_have_value(file_text)
        page.get_by_role("button", name="Undo").click()
        expect(textarea).to_have_value(TEXT)
    open_file("paper.docx", b"PK\x03\x04" + bytes(range(256)) + b"\0")
    expect(page.locator("#notice")).to_contain_text("not a text file")
    expect(textarea).to_have_value(TEXT)


def test_search_updates_while_typing_and_its_url_restores_results(page):
    page.goto("/")
    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").press_sequentially("waiting ? an answer")
    top_row = page.locator("#phrases[aria-busy=false] tbody tr").first
    expect(top_row.locator("mark")).to_have_text("for")
    expect(top_row.locator(".count")).to_have_text("1,200")
    expect(top_row.locator(".estimate")).to_have_text(re.compile("^[~<]"))
    bar_widths = [bar.bounding_box()["width"] for bar in page.locator(".bar").all()]
    assert bar_widths == sorted(bar_widths, reverse=True)
    assert bar_widths[0] > 10 * bar_widths[-1]

    page.get_by_role("button", name="Copy link").click()
    copied_url = page.evaluate("navigator.clipboard.readText()")
    assert copied_url == page.url
    assert copied_url.endswith("/#search?q=waiting+%3F+an+answer")
    page.get_by_role("searchbox").fill("waiting [ for")
    expect(page.locator("#query-message")).to_contain_text("never closed")
    page.goto("about:blank")
    page.goto(copied_url)
    expect(top_row.get_by_role("rowheader")).to_have_text("waiting for an answer")


def test_every_operator_example_returns_phrases(page):
    page.goto("/#search")
    examples = page.locator("#operator-guide .example")
    expect(examples).to_have_count(8)
    for example in examples.all():
        example.click()
        expect(page.get_by_role("searchbox")).to_have_value(example.inner_text())
        expect(page.locator("#phrases[aria-busy=false] mark").first).to_be_visible()


def test_download_progress_and_checksum_failure_are_shown(page, downloading_server):
    # Without the final period, the caret is at the end of a word, which triggers a request.
    open_editor(page, TEXT.removesuffix("."), downloading_server.url)
    progress_bar = page.get_by_role("progressbar", name="Downloading roberta-base")
    expect(progress_bar).to_have_attribute("value", re.compile(r"^0\.(08|10)"))
    downloading_server.resume_download()
    expect(page.locator("#hint")).to_contain_text("damaged")
    expect(progress_bar).to_be_hidden()


def test_narrow_viewport_has_no_overflow(page):
    page.set_viewport_size({"width": 320, "height": 640})
    textarea = open_editor(page, f"{TEXT}\n\n\t{'x' * 90}  {'Long lines wrap. ' * 40}\n" * 3)
    expect(request_suggestions(page, "enormous").first).to_be_in_viewport()
    for locator in (page.locator("html"), textarea):
        assert locator.evaluate("element => element.scrollWidth <= element.clientWidth")
    # The mirror sets the textarea's height, so the text overflows if the two wrap differently.
    assert textarea.evaluate("element => element.scrollHeight === element.clientHeight")


def test_theme_follows_system_until_overridden(page):
    def get_background_red_channel():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    page.emulate_media(color_scheme="dark")
    page.goto("/")
    assert get_background_red_channel() < 50
    page.get_by_role("button", name="Dark theme", pressed=True).click()
    page.reload()
    assert get_background_red_channel() > 200


def test_api_docs_page_sends_example_request(page):
    page.goto("/docs")
    operation = page.get_by_role("article").filter(has_text="POST /api/suggest")
    expect(operation).to_contain_text("occurrence")
    operation.get_by_role("button", name="Send").click()
    expect(operation.get_by_role("status")).to_contain_text('"word": "huge"')
