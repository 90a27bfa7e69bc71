//! The protocol itself, on the `agent-client-protocol` crate.
//!
//! The crate's connection is a future. Here it is run until it stalls after each line in or order out, so that what it
//! hears comes out in the order of the lines, and all of it before the process's exit.

use std::io;
use std::sync::{Arc, mpsc};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, EnvVariable, HttpHeader, InitializeRequest, LoadSessionRequest, McpServer,
    McpServerHttp, McpServerStdio, NewSessionRequest, PromptRequest, PromptResponse, RequestPermissionRequest,
    RequestPermissionResponse, SessionConfigOption, SessionConfigOptionCategory, SessionConfigValueId, SessionId,
    SessionNotification, SessionUpdate, SetSessionConfigOptionRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, Error, ErrorCode, Lines};
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::executor::LocalPool;
use futures::future::{Either, select};
use futures::task::LocalSpawnExt;
use futures::{FutureExt, StreamExt};
use muster_protocol::messages::Launch;

use crate::adapter::mcp_servers::{self, Server};
use crate::adapter::{Port, muster_variables};

pub enum Order {
    Prompt(Vec<ContentBlock>),
    Cancel,
}

pub enum News {
    /// The session is ready and the prompt has gone out. Updates before this replay its history.
    Prompted(SessionId),
    Update(Box<SessionUpdate>),
    Permission(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse>),
    Answered(Box<PromptResponse>),
    SessionLost,
    Failed(Error),
}

pub struct Connection {
    pool: LocalPool,
    lines: UnboundedSender<io::Result<String>>,
    orders: UnboundedSender<Order>,
    news: mpsc::Receiver<News>,
}

/// Sending fails only once the other half, and so the whole connection, is gone.
#[derive(Clone)]
struct Teller(mpsc::Sender<News>);

impl Teller {
    fn tell(&self, news: News) -> Result<(), Error> {
        self.0.send(news).map_err(|_| Error::internal_error())
    }
}

impl Connection {
    pub fn open(launch: Arc<Launch>, resume: Option<SessionId>, port: Port) -> anyhow::Result<Self> {
        let (lines, incoming) = unbounded();
        let (orders, ordered) = unbounded();
        let (teller, news) = mpsc::channel();
        let [updates, permissions, teller] = [(); 3].map(|()| Teller(teller.clone()));
        let outgoing = futures::sink::unfold(port.clone(), |port: Port, line: String| async move {
            port.write(line);
            io::Result::Ok(port)
        });
        let connection = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    updates.tell(News::Update(notification.update.into()))
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    permissions.tell(News::Permission(request.into(), responder))
                },
                agent_client_protocol::on_receive_request!(),
            )
            .connect_with(Lines::new(outgoing, incoming), {
                let teller = teller.clone();
                async move |agent: ConnectionTo<Agent>| match open_session(&agent, &launch, resume, &port).await? {
                    Some(session) => converse(&agent, session, ordered, &teller).await,
                    None => teller.tell(News::SessionLost),
                }
            });
        let pool = LocalPool::new();
        pool.spawner()
            .spawn_local(connection.map(move |end| drop(end.or_else(|error| teller.tell(News::Failed(error))))))?;
        Ok(Self { pool, lines, orders, news })
    }

    /// A connection that has ended has said so in its news, and takes nothing more.
    pub fn feed(&self, line: &str) {
        let _ = self.lines.unbounded_send(Ok(line.into()));
    }

    pub fn order(&self, order: Order) {
        let _ = self.orders.unbounded_send(order);
    }

    pub fn next_news(&mut self) -> Option<News> {
        self.pool.run_until_stalled();
        self.news.try_recv().ok()
    }
}

/// `None` if the session to resume cannot be loaded.
async fn open_session(
    agent: &ConnectionTo<Agent>,
    launch: &Launch,
    resume: Option<SessionId>,
    port: &Port,
) -> Result<Option<SessionId>, Error> {
    let greeting = agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
    let variables = muster_variables(launch).into_iter().map(|(name, value)| EnvVariable::new(name, value));
    let gateway = McpServerStdio::new("muster", &launch.muster).args(vec!["gateway".into()]).env(variables.collect());
    let mut servers = vec![McpServer::Stdio(gateway)];
    for (name, server) in mcp_servers::of(launch) {
        match server {
            Server::Local { program, arguments, variables } => {
                let variables = variables.into_iter().map(|name| EnvVariable::new(name, &launch.env[name]));
                let server = McpServerStdio::new(name, program).args(arguments).env(variables.collect());
                servers.push(McpServer::Stdio(server));
            }
            Server::Remote { url, token_variable } if greeting.agent_capabilities.mcp_capabilities.http => {
                let token =
                    token_variable.map(|name| HttpHeader::new("Authorization", format!("Bearer {}", launch.env[name])));
                servers.push(McpServer::Http(McpServerHttp::new(name, url).headers(token.into_iter().collect())));
            }
            Server::Remote { .. } => port.notice(format!("This agent takes no MCP server by URL, so it lacks {name}.")),
        }
    }
    let (session, options) = match resume {
        Some(_) if !greeting.agent_capabilities.load_session => return Ok(None),
        Some(session) => {
            let request = LoadSessionRequest::new(session.clone(), &launch.folder).mcp_servers(servers);
            match agent.send_request(request).block_task().await {
                Ok(loaded) => (session, loaded.config_options),
                Err(error) if error.code == ErrorCode::AUTH_REQUIRED => return Err(error),
                Err(_unknown_session) => return Ok(None),
            }
        }
        None => {
            let request = NewSessionRequest::new(&launch.folder).mcp_servers(servers);
            let created = agent.send_request(request).block_task().await?;
            (created.session_id, created.config_options)
        }
    };
    // Gemini CLI got both at its start.
    if launch.acp_arguments.is_some() {
        choose_engine(agent, launch, &session, options.unwrap_or_default(), port).await?;
    }
    Ok(Some(session))
}

async fn choose_engine(
    agent: &ConnectionTo<Agent>,
    launch: &Launch,
    session: &SessionId,
    mut options: Vec<SessionConfigOption>,
    port: &Port,
) -> Result<(), Error> {
    let wishes = [
        (SessionConfigOptionCategory::Model, "model", &launch.model),
        (SessionConfigOptionCategory::ThoughtLevel, "effort", &launch.effort),
    ];
    for (category, what, value) in wishes.into_iter().filter(|(.., value)| !value.is_empty()) {
        let Some(option) = options.iter().find(|option| option.category.as_ref() == Some(&category)) else {
            port.notice(format!("{} offers no choice of {what}, so it uses its own.", launch.harness));
            continue;
        };
        let choice = SetSessionConfigOptionRequest::new(
            session.clone(),
            option.id.clone(),
            SessionConfigValueId::new(value.as_str()),
        );
        match agent.send_request(choice).block_task().await {
            Ok(chosen) => options = chosen.config_options,
            // Another model could cost far more than the one that the user chose.
            Err(error) if category == SessionConfigOptionCategory::Model => return Err(error),
            Err(_) => port.notice(format!("{} has no {what} \"{value}\", so it uses its own.", launch.harness)),
        }
    }
    Ok(())
}

async fn converse(
    agent: &ConnectionTo<Agent>,
    session: SessionId,
    mut orders: UnboundedReceiver<Order>,
    teller: &Teller,
) -> Result<(), Error> {
    while let Some(order) = orders.next().await {
        let Order::Prompt(content) = order else { continue };
        let mut answer = Box::pin(agent.send_request(PromptRequest::new(session.clone(), content)).block_task());
        teller.tell(News::Prompted(session.clone()))?;
        // Within a turn the only order is to cancel it.
        let answer = match select(&mut answer, orders.next()).await {
            Either::Left((answer, _)) => answer,
            Either::Right(_) => {
                agent.send_notification(CancelNotification::new(session.clone()))?;
                answer.await
            }
        };
        teller.tell(answer.map_or_else(News::Failed, |answer| News::Answered(answer.into())))?;
    }
    Ok(())
}
