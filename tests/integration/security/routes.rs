//! Every route with every single right, against the table in the manual.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fixture::*;

const MANUAL: &str = include_str!("../../../docs/rights.md");
/// Each is held by one user, on all jobs or on all links.
const RIGHTS: [(&str, &str); 9] = [
    ("SEE", "job"),
    ("RUN", "job"),
    ("EDIT", "job"),
    ("DELETE", "job"),
    ("SEE", "link"),
    ("QUERY", "link"),
    ("LOAD", "link"),
    ("EDIT", "link"),
    ("DELETE", "link"),
];

fn holder((right, kind): (&str, &str)) -> String {
    format!("{right}-{kind}")
}

/// What the manual's row for a request says that it needs. The longest path wins.
fn needs(method: &str, path: &str) -> &'static str {
    let table = MANUAL.split_once("| Needs | Requests |").unwrap().1.split_once("\n\n").unwrap().0;
    let request = format!("{method} {path}/");
    let mut rows = Vec::new();
    for (needs, requests) in table.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | ")) {
        let named = requests.split('`').skip(1).step_by(2).filter(|named| request.starts_with(&format!("{named}/")));
        rows.extend(named.map(|named| (named.len(), needs)));
    }
    rows.into_iter().max().unwrap_or_else(|| panic!("the manual has no row for {request}")).1
}

fn users_with(needs: &str) -> BTreeSet<String> {
    let has = |&(right, kind): &(&str, &str)| needs.split(" or ").any(|one| one == format!("`{right}` on the {kind}"));
    let holders = RIGHTS.into_iter().filter(|right| needs.starts_with("Nothing") || has(right)).map(holder);
    let stranger = needs.starts_with("Nothing").then_some("stranger");
    let owner = (needs != "To be an administrator").then_some("alice");
    holders.chain(stranger.into_iter().chain(owner).chain(["root"]).map(str::to_owned)).collect()
}

/// What alice owns for one try of one route.
struct Objects {
    link: i64,
    files: i64,
    job: i64,
    saved_job: String,
}

impl Objects {
    fn new(daemon: &Daemon) -> Self {
        let link = daemon.url_link("jdbc:sqlite:shop.db");
        let files = daemon.local_link();
        let job = daemon.job((link, &[("tableName", "t")]), (files, &[("outputDirectory", "out")]), &[]);
        let saved_job = format!("saved{job}");
        daemon.api("POST", &format!("saved-jobs/{saved_job}"), r#"{"tool": "eval", "properties": {}}"#).ok();
        Self { link, files, job, saved_job }
    }

    fn key_in(&self, path: &str) -> String {
        if path.starts_with("saved-jobs") {
            self.saved_job.clone()
        } else if path.starts_with("runs") {
            "1".to_owned()
        } else if path.contains("link") || path.contains("connection") {
            self.link.to_string()
        } else {
            self.job.to_string()
        }
    }

    /// A body that gets as far as the check of the rights.
    fn body(&self, daemon: &Daemon, base: &str, method: &str, path: &str) -> Value {
        let stored = |path: &str| {
            let url = format!("{base}/{}", path.replace("KEY", &self.key_in(path)));
            daemon.request_as("alice", "GET", &url, b"").ok()
        };
        let principals = json!([{ "type": "USER", "name": "someone" }]);
        match (method, path) {
            ("PUT", "jobs/KEY" | "links/KEY" | "v1/job/KEY" | "v1/link/KEY" | "v1/connection/KEY") => stored(path),
            ("POST", "v1/job") => without_id(stored("v1/job/KEY")),
            ("POST", "jobs" | "previews") => {
                json!({ "source": { "link": self.link }, "target": { "link": self.files }, "tables": { "t": {} } })
            }
            (_, "apply") => {
                let mut job = self.body(daemon, base, method, "jobs");
                job["name"] = json!("applied");
                json!({ "job": job, "dry_run": true })
            }
            (_, "jobs/KEY/schedule") => json!({ "cron": "@yearly" }),
            (_, "jobs/KEY/checkpoint") => json!({ "watermarks": {} }),
            (_, "saved-jobs/KEY/hold") => json!({ "holder": "me", "step": "take" }),
            (_, "users/KEY/handover") => json!({ "to": "someone" }),
            _ if path.starts_with("v1/authorization") => {
                let privilege =
                    json!({ "action": "SEE", "resource-type": "JOB", "resource-name": self.job.to_string() });
                json!({ "principals": principals, "roles": [{ "name": "role" }], "privileges": [privilege] })
            }
            _ => json!({}),
        }
    }
}

fn without_id(mut body: Value) -> Value {
    let wrapped = body.as_object_mut().unwrap().values_mut().find(|value| value.get("id").or(value.get(0)).is_some());
    let object = match wrapped.unwrap() {
        Value::Array(list) => &mut list[0],
        object => object,
    };
    object["id"] = json!(-1);
    object["name"] = json!("copy");
    body
}

#[test]
fn each_route_allows_those_that_the_manual_says_and_nobody_else() {
    let daemon = Daemon::with_settings("ladle.authorization.enabled=true\nladle.administrators.users=root");
    daemon.workspace.write("data/files/shop.db", "");
    for right @ (action, kind) in RIGHTS {
        let privilege = json!({ "action": action, "resource-type": kind, "resource-name": "all" });
        let body = json!({ "principals": [{ "type": "USER", "name": holder(right) }], "privileges": [privilege] });
        daemon.send_as("root", "PUT", "v1/authorization/privileges/grant", body.to_string().as_bytes()).ok();
    }
    // It fails for lack of its table, and is run 1.
    daemon.start_job(Objects::new(&daemon).job);

    let routes = daemon.workspace.run("server routes").succeeds().stdout.clone();
    let mut walked = 0;
    for (method, route) in routes.lines().filter_map(|line| line.split_once(" /")) {
        let api = route.strip_prefix("api/v1/").map(|path| ("api/v1", path));
        let Some((base, path)) = api.or(route.split_once('/')).filter(|(base, _)| *base != "sqoop") else { continue };
        let parts: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { "KEY" } else { part }).collect();
        let path = parts.join("/");
        let needs = if path.ends_with("/all") { "Nothing" } else { needs(method, &path) };
        // In 1.99.3 a job names only its connection, and its folder's link is its owner's.
        if base == "sqoop-1.99.3" && (method, path.as_str()) == ("POST", "v1/job") {
            continue;
        }
        let mut allowed = BTreeSet::new();
        let mut objects = Objects::new(&daemon);
        for user in users_with("Nothing") {
            let body = objects.body(&daemon, base, method, &path).to_string();
            let query = format!("table=t&role_name=role&principal_type=USER&principal_name={user}");
            let url = format!("{base}/{}?{query}", path.replace("KEY", &objects.key_in(&path)));
            let reply = daemon.request_as(&user, method, &url, if method == "GET" { b"" } else { body.as_bytes() });
            if reply.status != 403 && !reply.text.contains("AUTH_0014") {
                allowed.insert(user);
                if method == "DELETE" {
                    objects = Objects::new(&daemon);
                }
            }
        }
        assert_eq!(allowed, users_with(needs), "{method} {route} needs {needs}");
        walked += 1;
    }
    assert!(walked > 120, "{walked}");
}
