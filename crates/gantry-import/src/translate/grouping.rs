//! Decides which of Jenkins' stages become one of Gantry's, and in which wave each runs.
//!
//! Jenkins' stages on one agent share a workspace and a container, and Gantry's share neither a
//! tree nor a container. So a stage is joined to an earlier one whose tree or container it may
//! need. Where that cannot be done, both stay shell and meet in the checkout.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::actions::Body;
use crate::model::{Agent, Node, Post, Stage, Step, StepKind, all_steps};
use crate::paths::last_name;
use crate::report::Remarks;

/// What becomes one of Gantry's stages.
#[derive(Debug)]
pub(super) struct Group {
    pub(super) stage: Stage,
    /// The names of the Jenkins stages in it.
    pub(super) titles: Vec<String>,
    pub(super) keeps_shell: bool,
    /// Whether it is all that uses its workspace, which must hold nothing of other stages or runs.
    pub(super) is_apart: bool,
    /// The numbers of its Jenkins stages, which are counted through the file.
    members: Range<usize>,
    /// The numbers of the Jenkins stages that it waits for.
    after: BTreeSet<usize>,
}

pub(super) struct Grouping<'a> {
    pub(super) groups: Vec<Group>,
    notes: &'a mut Remarks,
}

impl<'a> Grouping<'a> {
    pub(super) fn of(nodes: Vec<Node>, notes: &'a mut Remarks) -> Self {
        let mut grouping = Self { groups: Vec::new(), notes };
        grouping.add(Node::Sequence(nodes), BTreeSet::new());
        grouping
    }

    /// Adds the stages of `node`, and returns those that whatever follows it must wait for.
    fn add(&mut self, node: Node, after: BTreeSet<usize>) -> BTreeSet<usize> {
        match node {
            Node::Stage(stage) => {
                let number = self.groups.last().map_or(0, |last| last.members.end);
                let titles = vec![stage.title.clone()];
                self.groups.push(Group {
                    stage: *stage,
                    titles,
                    keeps_shell: false,
                    is_apart: false,
                    members: number..number + 1,
                    after,
                });
                BTreeSet::from([number])
            }
            Node::Sequence(nodes) => {
                nodes.into_iter().fold(after, |after, node| self.add(node, after))
            }
            Node::Parallel(nodes) if nodes.is_empty() => after,
            Node::Parallel(nodes) => {
                nodes.into_iter().flat_map(|node| self.add(node, after.clone())).collect()
            }
            Node::WithPost(inner, mut holder) => {
                let start = self.groups.len();
                let after = self.add(*inner, after);
                let steps = holder.post.all_steps();
                if steps.iter().all(|step| matches!(step.kind, StepKind::Echo(_))) {
                    self.notes
                        .add(steps[0].origin.line, "the messages in a group's `post` are dropped");
                    return after;
                }
                let why = "the `post` of a group of stages on several agents is not translated";
                let gaps = steps
                    .iter()
                    .map(|&step| Step { kind: StepKind::Gap(why.to_owned()), ..step.clone() });
                holder.steps = gaps.collect();
                if self.join_under(start, &holder.agent, &mut holder.post) {
                    return after;
                }
                holder.post = Post::default();
                self.add(Node::Stage(holder), after)
            }
        }
    }

    /// Joins the groups from `start` on, and moves `post` to them. Returns whether that can be done.
    pub(super) fn join_under(&mut self, start: usize, agent: &Rc<Agent>, post: &mut Post) -> bool {
        let range = start..self.groups.len();
        let Some(first) = self.groups.get(start) else { return false };
        if !Rc::ptr_eq(&first.stage.agent, agent) || !self.can_join(range.clone()) {
            return false;
        }
        self.join(range);
        let stage = &mut self.groups[start].stage;
        stage.post = std::mem::take(post);
        stage.is_advisory = false;
        true
    }

    /// Joins each stage to the earlier ones that it needs. `alone` translates a group by itself.
    pub(super) fn join_dependent(&mut self, alone: impl Fn(&Group) -> Body) {
        let bodies: Vec<_> = self.groups.iter().map(alone).collect();
        let waves = self.waves();
        let mut spans: Vec<Range<usize>> = Vec::new();
        for (later, group) in self.groups.iter().enumerate() {
            let is_needed = |earlier: &usize| {
                let agent = &self.groups[*earlier].stage.agent;
                let shares_container =
                    agent.image.is_some() && Rc::ptr_eq(agent, &group.stage.agent);
                if waves[*earlier] >= waves[later] {
                    return false;
                }
                if agent.workspace == group.stage.agent.workspace {
                    return needs(&bodies[later], &bodies[*earlier], shares_container);
                }
                // With few machines, two stages that ask for the same agent get the same workspace.
                agent.is_like(&group.stage.agent) && borrows_tree(&bodies[later], &bodies[*earlier])
            };
            let Some(mut start) = (0..later).find(is_needed) else { continue };
            while let Some(overlapping) = spans.pop_if(|span| span.end > start) {
                start = start.min(overlapping.start);
            }
            spans.push(start..later + 1);
        }
        for span in spans.into_iter().rev() {
            if self.can_join(span.clone()) {
                self.join(span);
                continue;
            }
            let ends =
                [span.start, span.end - 1].map(|index| self.groups[index].stage.agent.workspace);
            for group in
                self.groups[span].iter_mut().filter(|it| ends.contains(&it.stage.agent.workspace))
            {
                let note = "stages that share files but cannot be joined stay shell, and share no container";
                self.notes.add(group.stage.origin.line, note);
                group.keeps_shell = true;
            }
        }
    }

    pub(super) fn can_join(&self, range: Range<usize>) -> bool {
        let groups = &self.groups[range];
        let is_common = |condition| groups.iter().all(|it| it.stage.conditions.contains(condition));
        groups.iter().all(|group| {
            group.stage.agent.is_like(&groups[0].stage.agent)
                && group.stage.conditions.iter().all(|it| it.is_testable() || is_common(it))
        })
    }

    pub(super) fn join(&mut self, range: Range<usize>) {
        let groups: Vec<_> = self.groups.drain(range.clone()).collect();
        let mut stage =
            Stage { steps: Vec::new(), post: Post::default(), ..groups[0].stage.clone() };
        for Group { stage: other, .. } in &groups {
            stage.conditions.retain(|condition| other.conditions.contains(condition));
            stage.limits.retain(|limit| other.limits.contains(limit));
            Rc::make_mut(&mut stage.env).retain(|name, value| other.env.get(name) == Some(value));
            let shared =
                stage.prefix.iter().zip(&other.prefix).take_while(|(own, its)| own == its).count();
            stage.prefix.truncate(shared);
            stage.is_advisory &= other.is_advisory;
        }
        let members = groups[0].members.start..groups[groups.len() - 1].members.end;
        let is_several = groups.len() > 1;
        let mut joined = Group {
            stage,
            titles: Vec::new(),
            keeps_shell: groups.iter().any(|group| group.keeps_shell),
            is_apart: false,
            members,
            after: BTreeSet::new(),
        };
        for Group { stage: part, titles, after, .. } in groups {
            if is_several {
                self.notes.add(
                    part.origin.line,
                    "stages that share files or a container are joined, and run in turn",
                );
            }
            if part.is_advisory && !joined.stage.is_advisory {
                self.notes
                    .add(part.origin.line, "a failure that was caught now fails the joined stage");
            }
            joined.titles.extend(titles);
            joined
                .after
                .extend(after.into_iter().filter(|number| !joined.members.contains(number)));
            joined.stage.steps.push(as_step(part, &joined.stage));
        }
        self.groups.insert(range.start, joined);
    }

    /// The wave of each group: the first that is after all that it waits for.
    pub(super) fn waves(&self) -> Vec<usize> {
        let mut waves = Vec::new();
        let mut wave_of_member = Vec::new();
        for group in &self.groups {
            let wave =
                group.after.iter().map(|number| wave_of_member[*number] + 1).max().unwrap_or(0);
            wave_of_member.resize(group.members.end, wave);
            waves.push(wave);
        }
        waves
    }
}

/// A stage as a step of `whole`, with the conditions and limits that `whole` does not have.
pub(super) fn as_step(mut part: Stage, whole: &Stage) -> Step {
    let step =
        |kind| Step { origin: part.origin, dir: String::new(), env: Rc::clone(&part.env), kind };
    for limit in part.limits.iter().filter(|limit| !whole.limits.contains(limit)) {
        let kind = StepKind::Timeout(limit.seconds, part.steps);
        part.steps = vec![Step { origin: limit.origin, ..step(kind) }];
    }
    part.conditions.retain(|condition| !whole.conditions.contains(condition));
    step(StepKind::Part {
        conditions: part.conditions,
        steps: part.steps,
        post: Box::new(part.post),
    })
}

/// Whether a stage may need more of an earlier one than the files that it leaves in the checkout.
fn needs(later: &Body, earlier: &Body, shares_container: bool) -> bool {
    let reads_reports = later.reads_reports();
    let uses_files = later.has_commands() || reads_reports || !later.artifacts.is_empty();
    if !uses_files && later.trees.is_empty() {
        return false;
    }
    let prepares_tree =
        later.trees.iter().any(|tree| earlier.traces.names.contains(last_name(&tree.dir)));
    if earlier.has_commands() && (shares_container || reads_reports || prepares_tree) {
        return true;
    }
    earlier.trees.iter().any(|tree| {
        uses_files
            || tree.progress.is_installed
            || later.trees.iter().any(|own| own.dir == tree.dir)
    })
}

/// Whether a stage's commands name an earlier one's build folder, and do not make it themselves.
fn borrows_tree(later: &Body, earlier: &Body) -> bool {
    let has = |name: &str| later.traces.names.contains(name);
    let makes_its_own = !later.trees.is_empty() || has("mkdir") || has("-B");
    !makes_its_own && earlier.trees.iter().any(|tree| has(last_name(&tree.dir)))
}

/// Whether these steps read reports or keep artifacts.
pub(super) fn collects_files(steps: &[Step]) -> bool {
    all_steps(steps)
        .iter()
        .any(|it| matches!(it.kind, StepKind::Reports { .. } | StepKind::Artifacts { .. }))
}
