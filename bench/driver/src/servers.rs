//! The servers under test: where each comes from, and how it is started.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::workload::Workload;

pub struct Server {
    pub name: &'static str,
    pub role: Role,
    minimal: Program,
    wide: Program,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Subject,
    Peer,
    Floor,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Program {
    /// An example of the library's own workspace.
    Example(&'static str),
    /// The command `tenon`.
    Command,
    /// A folder of this workspace, and a binary of the package in it.
    Binary(&'static str, &'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Runtime {
    Default,
    CurrentThread,
}

pub const SERVERS: &[Server] = &[
    Server {
        name: "tenon",
        role: Role::Subject,
        minimal: Program::Example("minimal"),
        wide: Program::Binary("tenon", "tenon-wide"),
    },
    Server {
        name: "rmcp",
        role: Role::Peer,
        minimal: Program::Binary("rmcp", "rmcp-minimal"),
        wide: Program::Binary("rmcp", "rmcp-wide"),
    },
    Server {
        name: "tower-mcp",
        role: Role::Peer,
        minimal: Program::Binary("tower-mcp", "tower-mcp-minimal"),
        wide: Program::Binary("tower-mcp", "tower-mcp-wide"),
    },
    Server {
        name: "turbomcp",
        role: Role::Peer,
        minimal: Program::Binary("turbomcp", "turbomcp-minimal"),
        wide: Program::Binary("turbomcp", "turbomcp-wide"),
    },
    Server {
        name: "floor",
        role: Role::Floor,
        minimal: Program::Binary("floor", "bench-floor"),
        wide: Program::Binary("floor", "bench-floor"),
    },
];

impl Server {
    /// The program that serves `workload`, or the reason why none does.
    pub fn program_for(&self, workload: Workload) -> Result<Program, &'static str> {
        match (self.role, workload) {
            (Role::Floor, Workload::AddAwaited | Workload::AddBlocking) => {
                Err("it has no runtime to hand a call to")
            }
            (Role::Floor, Workload::PriceOrder) => Err("it checks no constraints"),
            _ if workload.needs_wide_server() => Ok(self.wide),
            _ => Ok(self.minimal),
        }
    }

    /// Peers get the better of two runtimes. Tenon runs only as an author would write it.
    pub fn runtimes(&self) -> &'static [Runtime] {
        match self.role {
            Role::Peer => &[Runtime::Default, Runtime::CurrentThread],
            Role::Subject | Role::Floor => &[Runtime::Default],
        }
    }
}

impl Runtime {
    pub fn command(self, executable: &Path) -> Command {
        let mut command = Command::new(executable);
        // No setting in the caller's shell may change what a server does.
        command.env_clear().stderr(Stdio::null());
        if self == Self::CurrentThread {
            command.env("BENCH_CURRENT_THREAD", "1");
        }
        command
    }
}
