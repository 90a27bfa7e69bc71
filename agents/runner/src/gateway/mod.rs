//! `muster gateway`: the MCP server through which an agent reads the board, runs the team and reports.
//!
//! It decides nothing. The hub judges each request by the login that it comes under, and that is never the user's.

mod calls;
mod tools;
mod views;

use std::process::ExitCode;
use std::time::Duration;

use muster_bus::Bus;
use muster_harness::adapter::{HUB_WAIT, MANAGER, SLOT_VARIABLE, WORKSPACE_VARIABLE};
use muster_protocol::messages::FindWorkspace;
use muster_protocol::{Code, Paths, Refusal, Role, Who, WorkspaceId};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use self::calls::Hub;
use self::tools::Audience;

const RETRY_PAUSE: Duration = Duration::from_millis(250);

const ONLY_READS: &str =
    "Muster did not start this conversation, and its gateway never acts as the user, so it only reads the board.";
const ASK_THE_USER: &str = "The user can make changes with the `muster` command or in the app.";

/// Serves MCP on stdin and stdout until the harness closes them.
pub fn main() -> ExitCode {
    crate::block_on(async {
        let paths = Paths::from_env();
        // The hub may be restarting. Then the tools are listed by role, and the login is checked at the first call.
        let bus = Bus::connect(&paths).await.ok();
        let role = variable::<Role>("MUSTER_ROLE").filter(|_| bus.as_ref().is_none_or(is_agent));
        let audience = match &role {
            Some(role) if role.is_coordinator() => Audience::Coordinator,
            Some(_) => match variable::<String>(SLOT_VARIABLE) {
                Some(seat) => Audience::Slot { manager: seat == MANAGER },
                None => Audience::Worker,
            },
            None => Audience::Onlooker,
        };
        let gateway = Gateway { paths, audience, role, bus: OnceCell::new_with(bus) };
        gateway.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}

struct Gateway {
    paths: Paths,
    audience: Audience,
    role: Option<Role>,
    bus: OnceCell<Bus>,
}

impl Gateway {
    async fn call(&self, name: &str, arguments: Value) -> Result<String, Refusal> {
        let only_reads = || Refusal::new(Code::Forbidden, ONLY_READS, ASK_THE_USER);
        let offered = tools::offered(self.audience);
        let Some(tool) = offered.iter().find(|tool| tool.name == name) else {
            let names = offered.iter().map(|tool| tool.name.as_ref()).collect::<Vec<_>>().join(", ");
            let unknown =
                Refusal::new(Code::NotFound, format!("You have no tool {name:.80?}."), format!("Use: {names}."));
            return Err(if self.audience == Audience::Onlooker { only_reads() } else { unknown });
        };
        let arguments = tools::check_arguments(tool, arguments)?;
        let wait = if self.audience == Audience::Onlooker { Duration::from_secs(5) } else { HUB_WAIT };
        let deadline = Instant::now() + wait;
        let bus = self.bus.get_or_try_init(|| self.connect(deadline)).await?;
        if !is_agent(bus) && !tools::only_reads(name) {
            return Err(only_reads());
        }
        let workspace = match variable(WORKSPACE_VARIABLE) {
            Some(workspace) => workspace,
            None => {
                let path = std::env::current_dir().unwrap_or_default();
                bus.request(&WorkspaceId::all(), &FindWorkspace { path }).await?.id
            }
        };
        Hub { bus, workspace, deadline }.call(name, arguments).await
    }

    async fn connect(&self, deadline: Instant) -> Result<Bus, Refusal> {
        loop {
            match Bus::connect(&self.paths).await {
                Err(refusal) if refusal.code == Code::Unavailable && Instant::now() < deadline => {
                    sleep(RETRY_PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }
}

impl ServerHandler for Gateway {
    fn get_info(&self) -> ServerConfig {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("muster", env!("CARGO_PKG_VERSION")));
        match self.audience {
            Audience::Onlooker => info.with_instructions(format!("{ONLY_READS} {ASK_THE_USER}")),
            _ => info,
        }
    }

    async fn list_tools(
        &self,
        _request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::listed(self.audience, self.role.as_ref())))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.call(&request.name, request.arguments.unwrap_or_default().into()).await {
            Ok(answer) => CallToolResult::success(vec![ContentBlock::text(answer)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        };
        Ok(result.into())
    }
}

fn is_agent(bus: &Bus) -> bool {
    matches!(bus.who(), Who::Agent(_))
}

fn variable<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}
