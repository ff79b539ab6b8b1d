//! A stand-in for a Qdrant server, for tests. It is not Qdrant.
//!
//! It speaks the few gRPC calls that the back end makes, over maps in memory, and searches by brute force. What it
//! adds is control: it can go down, lose its data, demand a key and stall. Like Qdrant's strict mode, it refuses a
//! filter on a field with no index. It imports nothing from this crate, so that any test binary can include it.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use qdrant_client::qdrant::condition::ConditionOneOf;
use qdrant_client::qdrant::r#match::MatchValue;
use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::points_selector::PointsSelectorOneOf;
use qdrant_client::qdrant::vectors::VectorsOptions;
use qdrant_client::qdrant::{self as api, Value};
use tokio::sync::oneshot;
use tonic::Status;
use tonic::transport::server::{Server, TcpIncoming};
use tonic_prost::ProstCodec;
use tonic_prost::prost::Message;

pub(crate) struct StandIn {
    /// Stays bound while the stand-in is down, so that no other test is given its port.
    listener: TcpListener,
    world: Arc<Mutex<World>>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl StandIn {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut stand_in = Self { listener, world: Arc::default(), running: None };
        stand_in.restart();
        stand_in
    }

    pub(crate) fn url(&self) -> url::Url {
        format!("http://{}", self.listener.local_addr().unwrap()).parse().unwrap()
    }

    pub(crate) fn layouts(&self) -> Vec<(Option<u32>, Option<u32>)> {
        self.world.lock().unwrap().collections.values().map(|collection| collection.layout).collect()
    }

    /// Cuts every connection, and hangs up on new ones.
    pub(crate) fn stop(&mut self) {
        self.run(|listener| async move {
            loop {
                drop(listener.accept().await);
            }
        });
    }

    /// Comes back on the same port, with its data.
    pub(crate) fn restart(&mut self) {
        let routes = axum::Router::new().fallback(handle).with_state(Arc::clone(&self.world));
        self.run(|listener| async move {
            let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
            Server::builder().add_routes(routes.into()).serve_with_incoming(incoming).await.unwrap();
        });
    }

    /// Comes back on the same port, with no collections.
    pub(crate) fn restart_empty(&mut self) {
        self.halt();
        self.world.lock().unwrap().collections.clear();
        self.restart();
    }

    pub(crate) fn demand_key(&self, key: &str) {
        self.world.lock().unwrap().key = Some(key.to_owned());
    }

    /// Calls that arrive while this is on are never answered.
    pub(crate) fn stall(&self, stalled: bool) {
        self.world.lock().unwrap().stalled = stalled;
    }

    /// Drops every point once `calls` more calls have been served. The collections stay, so a write under way goes on.
    pub(crate) fn lose_points_after(&self, calls: usize) {
        self.world.lock().unwrap().calls_until_loss = Some(calls);
    }

    /// A runtime of its own ends all of a phase's connections when it is dropped.
    fn run<F: Future<Output = ()>>(&mut self, phase: impl FnOnce(tokio::net::TcpListener) -> F + Send + 'static) {
        self.halt();
        let listener = self.listener.try_clone().unwrap();
        let (halt, halted) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::select! {
                    () = phase(tokio::net::TcpListener::from_std(listener).unwrap()) => {}
                    _ = halted => {}
                }
            });
        });
        self.running = Some((halt, thread));
    }

    fn halt(&mut self) {
        if let Some((halt, thread)) = self.running.take() {
            drop(halt);
            thread.join().unwrap();
        }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.halt();
    }
}

async fn handle(State(world): State<Arc<Mutex<World>>>, request: Request) -> Response {
    if world.lock().unwrap().stalled {
        return std::future::pending().await;
    }
    match request.uri().path() {
        "/qdrant.Collections/CollectionExists" => unary(&world, request, World::exists).await,
        "/qdrant.Collections/Create" => unary(&world, request, World::create).await,
        "/qdrant.Collections/Delete" => unary(&world, request, World::drop_collection).await,
        "/qdrant.Points/CreateFieldIndex" => unary(&world, request, World::create_index).await,
        "/qdrant.Points/Upsert" => unary(&world, request, World::upsert).await,
        "/qdrant.Points/SetPayload" => unary(&world, request, World::set_payload).await,
        "/qdrant.Points/Delete" => unary(&world, request, World::delete).await,
        "/qdrant.Points/Get" => unary(&world, request, World::get).await,
        "/qdrant.Points/Scroll" => unary(&world, request, World::scroll).await,
        "/qdrant.Points/Query" => unary(&world, request, World::query).await,
        path => Status::unimplemented(path).into_http::<axum::body::Body>(),
    }
}

async fn unary<In, Out>(
    world: &Mutex<World>,
    request: Request,
    call: fn(&mut World, In) -> Result<Out, Status>,
) -> Response
where
    In: Message + Default + 'static,
    Out: Message + 'static,
{
    let service = tower::service_fn(|request: tonic::Request<In>| {
        let mut world = world.lock().unwrap();
        let admitted = world.admit(request.metadata().get("api-key").and_then(|key| key.to_str().ok()));
        std::future::ready(admitted.and_then(|()| call(&mut world, request.into_inner())).map(tonic::Response::new))
    });
    tonic::server::Grpc::new(ProstCodec::<Out, In>::default()).unary(service, request).await.into_response()
}

#[derive(Default)]
struct World {
    collections: HashMap<String, Collection>,
    key: Option<String>,
    stalled: bool,
    calls_until_loss: Option<usize>,
}

#[derive(Default)]
struct Collection {
    /// Its shards and replicas, as they were asked for.
    layout: (Option<u32>, Option<u32>),
    indexed: Vec<String>,
    points: BTreeMap<u64, Stored>,
}

struct Stored {
    vector: Vec<f32>,
    payload: HashMap<String, Value>,
}

impl World {
    fn admit(&mut self, key: Option<&str>) -> Result<(), Status> {
        if self.key.is_some() && self.key.as_deref() != key {
            return Err(Status::unauthenticated("the stand-in wants another key"));
        }
        if self.calls_until_loss == Some(0) {
            self.collections.values_mut().for_each(|collection| collection.points.clear());
        }
        self.calls_until_loss = self.calls_until_loss.and_then(|calls| calls.checked_sub(1));
        Ok(())
    }

    fn exists(&mut self, request: api::CollectionExistsRequest) -> Result<api::CollectionExistsResponse, Status> {
        let exists = self.collections.contains_key(&request.collection_name);
        Ok(api::CollectionExistsResponse { result: Some(api::CollectionExists { exists }), time: 0.0 })
    }

    fn create(&mut self, request: api::CreateCollection) -> Result<api::CollectionOperationResponse, Status> {
        if self.collections.contains_key(&request.collection_name) {
            return Err(Status::already_exists(request.collection_name));
        }
        let layout = (request.shard_number, request.replication_factor);
        self.collections.insert(request.collection_name, Collection { layout, ..Collection::default() });
        Ok(api::CollectionOperationResponse { result: true, time: 0.0 })
    }

    fn drop_collection(&mut self, request: api::DeleteCollection) -> Result<api::CollectionOperationResponse, Status> {
        let result = self.collections.remove(&request.collection_name).is_some();
        Ok(api::CollectionOperationResponse { result, time: 0.0 })
    }

    fn create_index(
        &mut self,
        request: api::CreateFieldIndexCollection,
    ) -> Result<api::PointsOperationResponse, Status> {
        self.collection(&request.collection_name)?.indexed.push(request.field_name);
        Ok(written(request.wait))
    }

    fn upsert(&mut self, request: api::UpsertPoints) -> Result<api::PointsOperationResponse, Status> {
        let collection = self.collection(&request.collection_name)?;
        for point in request.points {
            let Some(VectorsOptions::Vector(api::Vector { vector: Some(api::vector::Vector::Dense(dense)), .. })) =
                point.vectors.and_then(|vectors| vectors.vectors_options)
            else {
                return Err(Status::unimplemented("only one dense vector to a point"));
            };
            let id = number(&point.id.unwrap_or_default())?;
            collection.points.insert(id, Stored { vector: dense.data, payload: point.payload });
        }
        Ok(written(request.wait))
    }

    fn set_payload(&mut self, request: api::SetPayloadPoints) -> Result<api::PointsOperationResponse, Status> {
        let collection = self.collection(&request.collection_name)?;
        for id in collection.select(request.points_selector)? {
            collection.points.entry(id).and_modify(|point| point.payload.extend(request.payload.clone()));
        }
        Ok(written(request.wait))
    }

    fn delete(&mut self, request: api::DeletePoints) -> Result<api::PointsOperationResponse, Status> {
        let collection = self.collection(&request.collection_name)?;
        for id in collection.select(request.points)? {
            collection.points.remove(&id);
        }
        Ok(written(request.wait))
    }

    fn get(&mut self, request: api::GetPoints) -> Result<api::GetResponse, Status> {
        let points = &self.collection(&request.collection_name)?.points;
        let ids = request.ids.iter().map(number).collect::<Result<Vec<_>, _>>()?;
        let result = ids.iter().filter_map(|id| points.get_key_value(id)).map(retrieved).collect();
        Ok(api::GetResponse { result, ..Default::default() })
    }

    fn scroll(&mut self, request: api::ScrollPoints) -> Result<api::ScrollResponse, Status> {
        let from = request.offset.as_ref().map_or(Ok(0), number)?;
        let mut rest = self.collection(&request.collection_name)?.points.range(from..);
        let result = rest.by_ref().take(request.limit() as usize).map(retrieved).collect();
        Ok(api::ScrollResponse {
            result,
            next_page_offset: rest.next().map(|(&id, _)| id.into()),
            ..Default::default()
        })
    }

    fn query(&mut self, request: api::QueryPoints) -> Result<api::QueryResponse, Status> {
        let collection = self.collection(&request.collection_name)?;
        let limit = request.limit() as usize;
        let Some(api::query::Variant::Nearest(api::VectorInput {
            variant: Some(api::vector_input::Variant::Dense(query)),
        })) = request.query.and_then(|query| query.variant)
        else {
            return Err(Status::unimplemented("only the nearest to a dense vector"));
        };
        let scored = |id: u64| api::ScoredPoint {
            id: Some(id.into()),
            payload: collection.points[&id].payload.clone(),
            score: collection.points[&id].vector.iter().zip(&query.data).map(|(a, b)| a * b).sum(),
            ..Default::default()
        };
        let mut result: Vec<_> =
            collection.filter(request.filter.unwrap_or_default())?.into_iter().map(scored).collect();
        result.sort_by(|a, b| b.score.total_cmp(&a.score));
        result.truncate(limit);
        Ok(api::QueryResponse { result, ..Default::default() })
    }

    fn collection(&mut self, name: &str) -> Result<&mut Collection, Status> {
        self.collections.get_mut(name).ok_or_else(|| Status::not_found(name))
    }
}

impl Collection {
    fn select(&self, selector: Option<api::PointsSelector>) -> Result<Vec<u64>, Status> {
        match selector.and_then(|selector| selector.points_selector_one_of) {
            Some(PointsSelectorOneOf::Points(list)) => list.ids.iter().map(number).collect(),
            Some(PointsSelectorOneOf::Filter(filter)) => self.filter(filter),
            None => Err(Status::invalid_argument("no points selected")),
        }
    }

    fn filter(&self, filter: api::Filter) -> Result<Vec<u64>, Status> {
        let mut ids: Vec<u64> = self.points.keys().copied().collect();
        let must = filter.must.into_iter().map(|condition| (condition, true));
        for (condition, is_wanted) in must.chain(filter.must_not.into_iter().map(|condition| (condition, false))) {
            let Some(ConditionOneOf::Field(field)) = condition.condition_one_of else {
                return Err(Status::unimplemented("only conditions on a field"));
            };
            if !self.indexed.contains(&field.key) {
                return Err(Status::invalid_argument(format!("no index on {}", field.key)));
            }
            let allowed: Vec<Value> = match field.r#match.and_then(|wanted| wanted.match_value) {
                Some(MatchValue::Keyword(keyword)) => vec![keyword.into()],
                Some(MatchValue::Keywords(any)) => any.strings.into_iter().map(Value::from).collect(),
                Some(MatchValue::Integers(any)) => any.integers.into_iter().map(Value::from).collect(),
                _ => return Err(Status::unimplemented("only keyword and integer matches")),
            };
            ids.retain(|id| {
                self.points[id].payload.get(&field.key).is_some_and(|value| allowed.contains(value)) == is_wanted
            });
        }
        Ok(ids)
    }
}

fn number(id: &api::PointId) -> Result<u64, Status> {
    match id.point_id_options {
        Some(PointIdOptions::Num(number)) => Ok(number),
        _ => Err(Status::unimplemented("only numeric ids")),
    }
}

fn retrieved((&id, point): (&u64, &Stored)) -> api::RetrievedPoint {
    api::RetrievedPoint { id: Some(id.into()), payload: point.payload.clone(), ..Default::default() }
}

fn written(wait: Option<bool>) -> api::PointsOperationResponse {
    let status = if wait == Some(true) { api::UpdateStatus::Completed } else { api::UpdateStatus::Acknowledged };
    let result = Some(api::UpdateResult { operation_id: None, status: status.into() });
    api::PointsOperationResponse { result, ..Default::default() }
}
