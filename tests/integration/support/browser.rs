//! A headless Chromium, driven through WebDriver.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use base64::Engine;
use serde_json::{Value, json};

use super::kdc::Tickets;
use super::ports::free_port;
use super::process::Running;
use super::wait::{eventually, wait_until};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    site: String,
    _driver: Running,
    _tickets: Tickets,
}

impl Browser {
    /// It shows its tickets to `localhost`, and can look up no other name.
    pub fn open(port: &str, tickets: Tickets) -> Self {
        let driver_port = free_port();
        let driver = tickets.run("chromedriver", &format!("--port={driver_port}")).spawn();
        wait_until("chromedriver listens", || driver.output().contains("started successfully"));
        let mut arguments = vec![
            "--headless",
            // With a pipe, the browser ends when its driver does.
            "--remote-debugging-pipe",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
            "--auth-server-allowlist=localhost",
            "--lang=en-GB",
        ];
        arguments.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        // A new profile does not load Kerberos for the first site that asks.
        let state = json!({ "net.received_http_auth_negotiate_headers": true });
        let wishes = json!({ "goog:chromeOptions": { "args": arguments, "localState": state }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let sessions = format!("http://127.0.0.1:{driver_port}/session");
        let made = command(&sessions, Some(json!({ "capabilities": { "alwaysMatch": wishes } }))).unwrap();
        let session = format!("{sessions}/{}", made["sessionId"].as_str().unwrap());
        let browser = Self { session, site: format!("http://localhost:{port}/"), _driver: driver, _tickets: tickets };
        browser.look(1280, "light");
        browser
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        command(&format!("{}/{path}", self.session), Some(body))
    }

    fn devtools(&self, name: &str, parameters: Value) -> Value {
        self.post("goog/cdp/execute", json!({ "cmd": name, "params": parameters })).unwrap()
    }

    /// `scheme` is `light` or `dark`.
    pub fn look(&self, width: u32, scheme: &str) {
        let window = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", window);
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    /// `address` is what follows the `#`.
    pub fn visit(&self, address: &str) -> &Self {
        self.post("url", json!({ "url": "about:blank" })).unwrap();
        self.post("url", json!({ "url": format!("{}#{address}", self.site) })).unwrap();
        self
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({ "script": format!("return {expression}"), "args": [] })).unwrap()
    }

    pub fn text(&self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        assert!(eventually(|| self.text().contains(text)), "wanted {text:?} on the page:\n{}", self.text());
        self
    }

    /// Presses the last button or link with these words, so that a dialog's comes before the page's.
    #[track_caller]
    pub fn press(&self, words: &str) -> &Self {
        self.act(
            &format!("(//*[self::button or self::a or self::summary][normalize-space() = '{words}'])[last()]"),
            "click",
            "",
        )
    }

    /// `name` is that of the control.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) -> &Self {
        let control = format!("//*[@name = '{name}']");
        self.act(&control, "clear", "").act(&control, "value", text)
    }

    #[track_caller]
    pub fn choose(&self, name: &str, start_of_words: &str) -> &Self {
        self.act(&format!("//select[@name = '{name}']/option[starts-with(., '{start_of_words}')]"), "click", "")
    }

    /// Types into whatever has the focus.
    pub fn type_keys(&self, keys: &str) -> &Self {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Value>() });
        self.post("actions", json!({ "actions": [keyboard] })).unwrap();
        self
    }

    /// Tries until the element is there, since a page fills itself and may replace it.
    #[track_caller]
    fn act(&self, xpath: &str, action: &str, text: &str) -> &Self {
        let mut outcome = Ok(Value::Null);
        eventually(|| {
            let found = self.post("element", json!({ "using": "xpath", "value": xpath }));
            let path = |found: Value| format!("element/{}/{action}", found[ELEMENT].as_str().unwrap());
            outcome = found.and_then(|found| self.post(&path(found), json!({ "text": text })));
            outcome.is_ok()
        });
        assert!(outcome.is_ok(), "{action} on {xpath}: {outcome:?}\n{}", self.text());
        self
    }

    /// No script has failed, and nothing has broken the content security policy.
    #[track_caller]
    pub fn has_no_errors(&self) {
        let log = self.post("se/log", json!({ "type": "browser" })).unwrap();
        let errors: Vec<_> = log.as_array().unwrap().iter().filter(|line| line["source"] != "network").collect();
        assert!(errors.is_empty(), "{errors:#?}");
    }

    /// Saves the whole page, if `SCREENSHOTS` names a folder.
    pub fn picture(&self, name: &str) {
        let Some(folder) = env::var_os("SCREENSHOTS").map(PathBuf::from) else { return };
        let whole = "{ x: 0, y: 0, width: innerWidth, height: document.documentElement.scrollHeight, scale: 1 }";
        let wishes = json!({ "captureBeyondViewport": true, "clip": self.evaluate(whole) });
        let taken = self.devtools("Page.captureScreenshot", wishes);
        let bytes = base64::prelude::BASE64_STANDARD.decode(taken["data"].as_str().unwrap()).unwrap();
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{name}.png")), bytes).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = command(&self.session, None);
    }
}

/// A POST, or without a body a DELETE.
fn command(url: &str, body: Option<Value>) -> Result<Value, String> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent = config.timeout_global(Some(Duration::from_secs(120))).build().new_agent();
    let sent = body.map_or_else(|| agent.delete(url).call(), |body| agent.post(url).send(body.to_string()));
    let mut reply = sent.map_err(|cause| cause.to_string())?;
    let value = serde_json::from_reader::<_, Value>(reply.body_mut().as_reader()).unwrap()["value"].take();
    if reply.status().is_success() { Ok(value) } else { Err(value["message"].to_string()) }
}
