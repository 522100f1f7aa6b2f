//! The console's files. They hold no data, so anyone may have them: each page asks `/api/v1` for the rest.

use actix_web::http::header;
use actix_web::{HttpResponse, web};

/// The console sends it with each request. With the value `ticket`, it wants to be asked for a fresh one.
pub const HEADER: &str = "x-ladle-console";
/// The ways to sign in, in a refusal that the console gets.
pub const SCHEMES_HEADER: &str = "x-ladle-sign-in";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),+) => {
        &[("/", include_str!("web/index.html")), $((concat!("/console/", $name), include_str!(concat!("web/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "icon.svg",
    "style.css",
    "api.js",
    "charts.js",
    "dom.js",
    "editors.js",
    "forms.js",
    "job-editor.js",
    "job-model.js",
    "main.js",
    "parts.js",
    "shapes.js",
    "words.js",
    "pages/administration.js",
    "pages/checkpoint.js",
    "pages/job.js",
    "pages/job-form.js",
    "pages/jobs.js",
    "pages/links.js",
    "pages/overview.js",
    "pages/run.js",
    "pages/schedule.js",
    "pages/sign-in.js",
    "pages/tables.js"
];

pub fn has(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

pub fn configure(routes: &mut web::ServiceConfig) {
    for &(path, content) in FILES {
        routes.service(web::resource(path).get(move || async move { file(path, content) }));
    }
}

fn file(path: &str, content: &'static str) -> HttpResponse {
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/html",
    };
    HttpResponse::Ok()
        .content_type(format!("{kind}; charset=utf-8"))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .body(content)
}
