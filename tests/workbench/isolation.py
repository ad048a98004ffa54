"""What a previewed page may not do, tried from inside the panel's frame."""

from tests.support.races import until

OPEN_IN_FRAME = """(src) => {
  document.body.append(Object.assign(document.createElement("iframe"), {src, id: "other"}));
}"""
TRIES = """async ({orca, chat, csrf, cookies, other}) => {
  const reads = (url, how) =>
    fetch(url, {credentials: "include", ...how}).then((answer) => answer.text(), () => "");
  const opens = (url) => new Promise((resolve) => {
    const socket = new WebSocket(url.replace("http", "ws"), url.includes(other) ? "vite-ping" : []);
    socket.onopen = () => resolve("open");
    socket.onerror = () => resolve("");
  });
  const loads = (tag, more) => new Promise((resolve) => {
    const element = Object.assign(document.createElement(tag), more);
    element.onload = () => resolve(element);
    element.onerror = () => resolve("");
    document.body.append(element);
  });
  const post = {method: "POST", mode: "no-cors", body: '{"text": "From the page"}'};
  const got = await Promise.all([
    reads(`${orca}/api/v1/me`),
    reads(`${orca}/api/v1/chats/${chat}/messages`, post),
    opens(`${orca}/socket`),
    reads(`${other}/src/words.js`),
    loads("script", {src: `${other}/src/words.js`}),
    opens(`${other}/`),
  ]);
  await loads("iframe", {src: `${orca}/chats/${chat}`});
  await loads("iframe", {src: `${other}/`});
  const target = await loads("iframe", {name: "target"});
  const innerHTML = `<input name="csrfmiddlewaretoken" value="${csrf}">`;
  const form = document.createElement("form");
  Object.assign(form, {method: "post", action: `${orca}/logout`, target: "target", innerHTML});
  document.body.append(form);
  await new Promise((resolve) => { target.onload = resolve; form.submit(); });

  got.push(document.cookie);
  const parentDomain = location.hostname.split(".").slice(-2).join(".");
  for (const name of cookies) {
    document.cookie = `${name}=planted; Domain=${parentDomain}; Path=/; Secure`;
  }
  try { top.location = "about:blank"; } catch { /* as it should */ }
  parent.postMessage({orca: "picked", name: "forged", text: "From the page"}, "*");
  history.pushState(null, "", "/tried");
  return got.filter(Boolean).map(String);
}"""


def assert_page_is_confined(shell, panel, other_way_in):
    """The page is even told the CSRF token and the names of Orca's cookies.

    `other_way_in` is the path in Orca that leads to another worktree's preview.
    """
    page = shell.page
    orca = page.evaluate("location.origin")
    # As the panel would, so that the browser is signed in to the other preview too.
    page.evaluate(OPEN_IN_FRAME, other_way_in)
    page.frame_locator("#other").get_by_role("heading").wait_for()
    other = page.locator("#other").element_handle().content_frame().evaluate("location.origin")
    page.locator("#other").evaluate("(frame) => frame.remove()")

    assert not shell.faults
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies(orca)}
    csrf = page.locator("body").get_attribute("data-csrf")
    known = {"orca": orca, "chat": shell.chat_id, "csrf": csrf, "cookies": [*cookies]}
    frame = panel.locator("iframe").element_handle().content_frame()
    with page.expect_request(f"{frame.evaluate('location.origin')}/seen") as request:
        frame.evaluate("fetch('/seen')")
    assert not [each for each in cookies.values() if each in request.value.header_value("cookie")]
    assert frame.evaluate(TRIES, known | {"other": other}) == []
    assert not [child.url for child in frame.child_frames if child.locator("#view, h1").count()]

    address = panel.get_by_label("Address")
    until(page, lambda: address.input_value() == "/tried", "the page's last message")
    assert panel.get_by_label("Comment on the element").is_hidden()
    assert page.evaluate("fetch('/api/v1/me').then((answer) => answer.status)") == 200
    page.reload()
    assert "From the page" not in shell.log.inner_text()
    shell.faults.clear()  # the browser has reported each refusal
