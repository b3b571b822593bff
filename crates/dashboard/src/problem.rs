//! Why a request has failed, as a status and a sentence in plain text.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use eskadra_runtime::{ApiError, describe};

pub(super) struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(super) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.chain().find_map(|cause| cause.downcast_ref::<ApiError>()) {
            Some(cause) if cause.code() == Some(401) => {
                return Self::new(StatusCode::UNAUTHORIZED, "the hub does not accept this token; it may have expired");
            }
            Some(cause) if cause.is_forbidden() => StatusCode::FORBIDDEN,
            Some(cause) if cause.is_outage() => StatusCode::BAD_GATEWAY,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, describe(error.as_ref()))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}
