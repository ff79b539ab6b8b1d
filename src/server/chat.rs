//! `POST /v1/chat/completions`, streamed and blocking.

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};

use super::{body, dify, streaming, turns::Call};
use crate::wire::{ApiError, ChatRequest, CompletionWriter, StreamWriter};

pub(super) async fn complete(call: Call, body: Body) -> Result<Response, ApiError> {
    let (limits, id) = (call.app.config.limits, call.id.clone());
    let mut request = ChatRequest::parse(&body::read(body, &limits).await?)?;
    let (streams, usage, model) = (request.stream, request.usage, request.model.clone());
    let steps = match dify::Marker::take_from(&mut request)? {
        Some(dify::Marker::Turn(id)) => call.start_turn(request, Some(id), |_, _| ()).await?,
        Some(marker) => dify::answer(&call, &request, marker).await?,
        None => call.start_turn(request, None, |_, _| ()).await?,
    };
    if streams {
        let mut writer = StreamWriter::new(&id, &model, usage);
        streaming::stream(
            steps,
            move |step, out: &mut Vec<u8>| writer.write(step, out),
            limits.keep_alive_ms.duration(),
        )
        .await
    } else {
        let mut writer = CompletionWriter::new(&id, &model);
        let headers = streaming::collect(steps, |output| writer.write(output)).await?;
        Ok((headers, Json(writer.finish())).into_response())
    }
}
