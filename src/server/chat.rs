//! `POST /v1/chat/completions`, streamed and blocking.

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};

use super::{body, dify, streaming, turns::Call};
use crate::wire::{ApiError, ChatRequest, CompletionEncoder, StreamEncoder};

pub(super) async fn complete(call: Call, body: Body) -> Response {
    call.answer(|call| respond(call, body)).await
}

async fn respond(mut call: Call, body: Body) -> Result<Response, ApiError> {
    let (limits, id) = (call.app.config.limits, call.id.clone());
    let (bytes, unparsed) = body::read_json(body, &limits, &call.permit, Some(ChatRequest::READ)).await?;
    let mut request = ChatRequest { unparsed, ..ChatRequest::parse(&bytes)? };
    drop(bytes);
    call.identify(&request)?;
    let (streams, usage, model) = (request.stream, request.usage, request.model.clone());
    let steps = match dify::Marker::take_from(&mut request)? {
        Some(dify::Marker::Turn(id)) => call.start_turn(request, Some(id), |_, _, _| ()).await?,
        Some(marker) => dify::answer(&call, &request, marker).await?,
        None => call.start_turn(request, None, |_, _, _| ()).await?,
    };
    if streams {
        let mut encoder = StreamEncoder::new(&id, &model, usage);
        streaming::stream(
            steps,
            move |step, out: &mut Vec<u8>| encoder.write(step, out),
            limits.keep_alive_ms.duration(),
        )
        .await
    } else {
        let mut encoder = CompletionEncoder::new(&id, &model);
        let headers = streaming::collect(steps, |output| encoder.write(output)).await?;
        Ok((headers, Json(encoder.finish())).into_response())
    }
}
