//! The page's files, which a release binary holds.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

#[derive(rust_embed::Embed)]
#[folder = "web/public"]
struct Files;

pub(super) async fn serve(uri: Uri) -> Response {
    let asked = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    // A debug build reads them from disk, so no other name may reach it.
    let Some(file) = Files::iter().find(|name| name == asked).and_then(|name| Files::get(&name)) else {
        return (StatusCode::NOT_FOUND, "there is no such page").into_response();
    };
    let content_type = format!("{}; charset=utf-8", file.metadata.mimetype());
    ([(CONTENT_TYPE, content_type.as_str()), (CACHE_CONTROL, "no-cache")], file.data).into_response()
}
