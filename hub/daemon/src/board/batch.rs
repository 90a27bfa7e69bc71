//! From a command to the disk, and from there to the bus.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use muster_bus::{Incoming, wire};
use muster_executor::project::recipe;
use muster_protocol::messages::{self, Ack, Fact, OpenWorkspace, Orders, PauseTeam};
use muster_protocol::{AgentId, Code, Refusal, Who, WorkspaceId, subject};
use muster_rules::state::{Event, ProgressField};
use muster_rules::{self as rules, Command, Decision, Reply, views};
use muster_store::StoreError;

use super::answered::Answer;
use super::{Board, Record, place, with_context};

/// What is applied in memory, and may leave once its records are on disk.
#[derive(Default)]
pub struct Batch {
    records: Vec<Record>,
    events: Vec<messages::Event>,
    agents: BTreeSet<(WorkspaceId, AgentId)>,
    /// Workspaces whose team has just started.
    started: BTreeSet<WorkspaceId>,
    /// A task of another workspace may be waiting for that slot.
    pub has_freed_slot: bool,
    replies: Vec<(Incoming, wire::Answer)>,
}

impl Board {
    pub(super) fn take_command(&mut self, batch: &mut Batch, request: Incoming) {
        // What the hub and the runners send does no harm twice, and they send much of it.
        let name = request.id.as_ref().filter(|_| matches!(request.who, Who::User | Who::Device(_) | Who::Agent(_)));
        let name =
            name.map(|id| format!("{} {} {}.{} {id}", request.who, request.workspace, request.topic, request.verb));
        if let Some(first_answer) = name.as_ref().and_then(|name| self.saved.answered.get(name)) {
            return batch.replies.push((request, first_answer));
        }
        let recorded = batch.records.len();
        let reply = self.carry_out(batch, &request).unwrap_or_else(|refusal| request.encoding().refusal(refusal));
        if let Some(command) = name {
            let answer = Answer { command, reply: reply.clone() };
            if let Some(record) = batch.records.get_mut(recorded) {
                record.answer = Some(answer.clone());
            }
            self.saved.answered.remember(Timestamp::now(), answer);
        }
        batch.replies.push((request, reply));
    }

    fn carry_out(&mut self, batch: &mut Batch, request: &Incoming) -> Result<wire::Answer, Refusal> {
        let (who, id) = (&request.who, request.id.as_deref());
        if request.is::<PauseTeam>() {
            let workspaces = self.named(&request.workspace);
            for workspace in &workspaces {
                self.decide(batch, workspace, who, Command::decode(request)?, id)?;
            }
            return Ok(request
                .encoding()
                .answer(workspaces.iter().map(|it| self.workspace(it)).collect::<Result<Vec<_>, _>>()));
        }
        let (workspace, command) = match request.is::<OpenWorkspace>() {
            true => self.opening(who, request.decode()?)?,
            false => (request.workspace.clone(), Command::decode(request)?),
        };
        // Before the answer, since a runner logs in as soon as its launcher has that.
        match &command {
            Command::RunnerSpawned(it) if *who == Who::Hub => self.runners.insert(it.process, it.agent.clone()),
            Command::RunnerGone(it) if *who == Who::Hub => it.process.iter().for_each(|gone| self.runners.remove(gone)),
            _ => {}
        }
        let shared = self.saved.state.shared.clone();
        let is_new = !self.saved.state.teams.contains_key(&workspace);
        let subject = self.decide(batch, &workspace, who, command, id)?;
        if is_new && let Ok(folder) = request.decode::<OpenWorkspace>()?.path.canonicalize() {
            let package = recipe::package_of(&self.saved.state.teams[&workspace].info.path, &folder);
            self.decide(batch, &workspace, who, Command::BeginIn(package), id)?;
        }
        let state = &self.saved.state;
        let team = &state.teams[&workspace];
        let reply = match subject {
            Reply::Nothing => request.encoding().answer(Ok(Ack {})),
            Reply::Workspace => request.encoding().answer(self.workspace(&workspace)),
            Reply::Task(key) => request.encoding().answer(Ok(&team.tasks[&key].task)),
            Reply::Agent(id) => request.encoding().answer(Ok(&team.agents[&id].agent)),
            Reply::Orders(id) => request.encoding().answer(Ok(views::orders(&team.agents[&id]))),
            Reply::Run(id) => request.encoding().answer(Ok(&team.runs[&id])),
        };
        // A limit or a cap that one team reaches holds the others too.
        if std::mem::take(&mut batch.has_freed_slot)
            || state.shared.limits != shared.limits
            || state.shared.spending != shared.spending
        {
            let others = state.teams.iter().filter(|(id, team)| {
                **id != workspace
                    && !(team.live_tasks.is_empty() && team.live_agents.is_empty() && team.queue.parked.is_empty())
            });
            for other in others.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
                self.bring_up_to_date(batch, &other);
            }
        }
        Ok(reply)
    }

    pub(super) fn bring_up_to_date(&mut self, batch: &mut Batch, workspace: &WorkspaceId) {
        if let Err(refusal) = self.decide(batch, workspace, &Who::Hub, Command::Tick, None) {
            tracing::error!("{workspace} could not be brought up to date: {refusal}");
        }
    }

    pub(super) fn decide(
        &mut self,
        batch: &mut Batch,
        workspace: &WorkspaceId,
        who: &Who,
        command: Command,
        command_id: Option<&str>,
    ) -> Result<Reply, Refusal> {
        if let (Command::Open(path), Who::User) = (&command, who) {
            self.arrive_at(workspace, path);
        }
        let state = &mut self.saved.state;
        let root = match &command {
            Command::Open(path) => path.clone(),
            _ => views::team(state, workspace)?.info.path.clone(),
        };
        let coordinator = state.teams.get(workspace).and_then(|team| team.info.coordinator.clone());
        if matches!(command, Command::RunPipeline(_) | Command::AddSlot(_) | Command::StartWorker(_)) {
            // Their files are not watched, and one may have been written a moment ago.
            self.host.read_anew(&root);
        }
        if matches!(command, Command::FinishSetup(_)) {
            // The folder may have become a repository since it was opened.
            place::note_place(&root);
        }
        let starts_team = matches!(command, Command::StartTeam(_));
        let limits = state.shared.limits.clone();
        let settings = self.host.settings(&root);
        let (at, decision) = with_context(&root, self.host.paths.workspace_dir(workspace), &settings, |context| {
            let decision = rules::decide(state, workspace, who, command, context)?;
            decision.events.iter().for_each(|event| state.apply(workspace, event.clone()));
            match rules::next_deadline(&state.shared, &state.teams[workspace], context) {
                Some(deadline) => self.alarms.insert(workspace.clone(), deadline),
                None => self.alarms.remove(workspace),
            };
            Ok::<_, Refusal>((context.now.timestamp(), decision))
        })?;
        let Decision { mut events, announcements, answer } = decision;
        if starts_team || state.teams[workspace].info.coordinator != coordinator {
            batch.started.insert(workspace.clone());
        }
        let settings_changed =
            self.settings.insert(workspace.clone(), settings.clone()).is_some_and(|old| !Arc::ptr_eq(&old, &settings));
        let workspace_changed = settings_changed || state.shared.limits != limits;

        let mut facts = self.facts(batch, workspace, &events, workspace_changed)?;
        facts.extend(announcements);
        let mut seq = self.saved.state.teams[workspace].seq;
        for fact in facts {
            seq += 1;
            batch.events.push(messages::Event {
                workspace: workspace.clone(),
                seq,
                at,
                command: command_id.map(Into::into),
                fact,
            });
        }
        if seq != self.saved.state.teams[workspace].seq {
            self.saved.state.apply(workspace, Event::Published(seq));
            events.push(Event::Published(seq));
        }
        if !events.is_empty() {
            batch.records.push(Record { at, workspace: workspace.clone(), events, answer: None });
        }
        Ok(answer)
    }

    /// What the bus is told of applied events: each thing that changed, once, as it is now.
    fn facts(
        &self,
        batch: &mut Batch,
        id: &WorkspaceId,
        events: &[Event],
        mut workspace_changed: bool,
    ) -> Result<Vec<Fact>, Refusal> {
        let team = &self.saved.state.teams[id];
        let mut facts = Vec::new();
        for event in events {
            match event {
                Event::TeamChanged(_) => workspace_changed = true,
                Event::TaskAdded(task) => facts.push(Fact::Task(task.clone())),
                Event::TaskChanged { key, task, progress } => {
                    batch.has_freed_slot |= progress.contains(&ProgressField::holds_slot(false));
                    facts.extend((!task.is_empty()).then(|| Fact::Task(Box::new(team.tasks[key].task.clone()))));
                }
                Event::AgentAdded(agent) => facts.push(Fact::Agent(agent.clone())),
                Event::AgentChanged { id: agent_id, agent, .. } => {
                    batch.agents.insert((id.clone(), agent_id.clone()));
                    facts.extend(
                        (!agent.is_empty()).then(|| Fact::Agent(Box::new(team.agents[agent_id].agent.clone()))),
                    );
                }
                Event::MailboxChanged { id: agent, .. } => drop(batch.agents.insert((id.clone(), agent.clone()))),
                Event::RunChanged(run) => facts.push(Fact::Run(run.clone())),
                Event::Logged { key, activity } => facts.push(Fact::Log { key: *key, activity: activity.clone() }),
                _ => {}
            }
        }
        if workspace_changed {
            facts.insert(0, Fact::Workspace(Box::new(self.workspace(id)?)));
        }
        Ok(facts)
    }

    pub(super) async fn commit(&mut self, batch: Batch) -> Result<(), StoreError> {
        let Batch { records, events, agents, started, replies, .. } = batch;
        if !records.is_empty()
            && let Err(error) = tokio::task::block_in_place(|| self.store.append(&records))
        {
            self.stop_unsaved(agents).await;
            return self.take_back(&error, replies).await;
        }
        self.unsaved.take_if(|_| !records.is_empty());
        for workspace in started {
            self.write_team_file(&workspace);
        }
        for event in &events {
            if let Fact::Message { to, message } = &event.fact {
                self.post_message(&event.workspace, to, message).await;
            }
            // Whoever misses an event sees the gap, and reads the state again.
            if let Err(refusal) = self.bus.publish(subject::event(event), event).await {
                tracing::warn!("Event {} of {} was not published: {refusal}", event.seq, event.workspace);
            }
        }
        for (workspace, agent) in agents {
            self.send_orders(&workspace, agent).await;
        }
        for (request, reply) in replies {
            request.reply(reply).await;
        }
        Ok(())
    }

    /// An agent that has filled the disk must still be stoppable. It goes on later, as one whose runner was killed.
    async fn stop_unsaved(&self, agents: impl IntoIterator<Item = (WorkspaceId, AgentId)>) {
        for (workspace, agent) in agents {
            let record = &self.saved.state.teams[&workspace].agents[&agent];
            if record.runtime.runner.as_ref().is_some_and(|runner| runner.stop.is_some()) {
                // The sender is refused either way, and can send it again.
                let _ = self.bus.publish(subject::orders(&agent, "stop"), &views::orders(record)).await;
            }
        }
    }

    /// Nothing of a batch that is not on disk may last or be acknowledged.
    async fn take_back(
        &mut self,
        error: &StoreError,
        replies: Vec<(Incoming, wire::Answer)>,
    ) -> Result<(), StoreError> {
        tracing::error!("{error}");
        self.unsaved = Some(error.to_string());
        self.saved = tokio::task::block_in_place(|| self.store.reload())?;
        let retry_at = Timestamp::now() + super::RETRY_AFTER;
        self.alarms = self.saved.state.teams.keys().map(|workspace| (workspace.clone(), retry_at)).collect();
        let refusal = Refusal::new(Code::Failed, format!("The change was not saved. {error}"), "Then send it again.");
        for (request, _) in replies {
            request.reply(request.encoding().refusal(refusal.clone())).await;
        }
        Ok(())
    }

    async fn send_orders(&mut self, workspace: &WorkspaceId, agent: AgentId) {
        let record = &self.saved.state.teams[workspace].agents[&agent];
        let told = self.orders.remove(&agent).unwrap_or_default();
        if record.runtime.runner.is_none() {
            return;
        }
        let orders = views::orders(record);
        if orders != told {
            // A runner that misses them gets them in answer to the status that it sends on reconnecting.
            let _ = self.bus.publish(subject::orders(&agent, verb(&told, &orders)), &orders).await;
        }
        self.orders.insert(agent, orders);
    }
}

/// Names the most urgent thing that is new in `orders`.
fn verb(told: &Orders, orders: &Orders) -> &'static str {
    match orders {
        Orders { stop: true, .. } => "stop",
        _ if orders.interrupts > told.interrupts => "interrupt",
        _ if orders.answers.keys().any(|prompt| !told.answers.contains_key(prompt)) => "answer",
        _ => "message",
    }
}
