//! The command line.

use clap::{ArgGroup, ArgMatches, Args, Parser, Subcommand};

/// Loads files from S3 or a disk into a Delta table, exactly once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 the run stopped, 2 bad usage or contract, 3 a file failed or was overwritten."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Work on this deployment's state; STREAM is then a stream's label
    #[arg(long, global = true, env = "LANDFALL_DEPLOYMENT", value_name = "NAME")]
    pub deployment: Option<String>,
}

#[derive(Args)]
pub struct StreamArg {
    /// A contract file, or a table's location
    pub stream: String,
    /// Which stream, if several write to the table
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct DryRun {
    /// Say what would be done, and do none of it
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Ingest {
    /// A folder, a file or a glob: a local path or an s3:// URL
    pub source: String,
    /// The Delta table: a local path or an s3:// URL
    pub table: String,
    /// json, csv, parquet, avro, orc, xml, text or binaryFile [default: from the file names]
    #[arg(long)]
    pub format: Option<String>,
    /// The columns, such as "id BIGINT, at TIMESTAMP"
    #[arg(long, value_name = "DDL")]
    pub schema: Option<String>,
    /// The stream's name, if several write to the table
    #[arg(long)]
    pub name: Option<String>,
    /// A reader option, by Auto Loader's name
    #[arg(short, long = "option", value_name = "KEY=VALUE")]
    pub options: Vec<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load a source into a table, with no contract file
    Ingest(Ingest),
    /// Load what is available now, in rate-limited batches
    Run {
        #[command(flatten)]
        stream: StreamArg,
        /// Keep loading files as they land, until SIGINT or SIGTERM
        #[arg(long)]
        watch: bool,
    },
    /// Validate a contract, and show its schema and a few rows
    Check(StreamArg),
    /// Show the backlog, failed and overwritten files, and the last run
    Status {
        /// A contract file, or a table's location
        #[arg(required_unless_present = "all")]
        stream: Option<String>,
        /// Which stream, if several write to the table
        #[arg(long)]
        name: Option<String>,
        /// Every stream of the deployment
        #[arg(long, conflicts_with = "stream", requires = "deployment")]
        all: bool,
    },
    /// List the files and their states
    Files {
        #[command(flatten)]
        stream: StreamArg,
        /// Matched against a file's path below the source
        glob: Option<String>,
        /// Only files in this state, such as FAILED
        #[arg(long)]
        state: Option<String>,
    },
    /// List the runs and their batches
    History(StreamArg),
    /// Query target, cloud_files_state and the ctrl_ingestion_ tables
    Sql {
        #[command(flatten)]
        stream: StreamArg,
        /// One SELECT, or DESCRIBE target
        query: String,
    },
    /// Show the schema's history, or change the columns
    Schema {
        #[command(flatten)]
        stream: StreamArg,
        /// Drop the columns added after this table version; their values are rescued
        #[arg(long, value_name = "VERSION", conflicts_with = "alter")]
        rollback: Option<i64>,
        /// Add or retype columns, and bring back the rescued values that now fit
        #[arg(long, value_name = "DDL")]
        alter: Option<String>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Load files again, in place of their earlier rows
    #[command(group(ArgGroup::new("files").required(true).args(["glob", "failed", "since", "all"])))]
    #[command(override_usage = "landfall replay [OPTIONS] <STREAM> <GLOB|--failed|--since TIME|--all>")]
    Replay {
        #[command(flatten)]
        stream: StreamArg,
        /// Matched against a file's path below the source
        glob: Option<String>,
        /// The files that failed
        #[arg(long)]
        failed: bool,
        /// The files committed since this time (2026-01-31T08:00:00Z) or this long ago ("2 hours")
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
        /// Every file, other than those undone or set aside
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Remove files' rows, and keep the files out until a replay
    Undo {
        #[command(flatten)]
        stream: StreamArg,
        /// Matched against a file's path below the source
        glob: String,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Take over from Auto Loader
    Adopt {
        #[command(flatten)]
        stream: StreamArg,
        /// cloud_files_state() saved as a .csv, .json or .parquet file
        #[arg(long, value_name = "EXPORT")]
        from: String,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Check that every file's rows are in the table once
    Verify(StreamArg),
    /// Compact, checkpoint, vacuum, clean the source and expire state
    Maintain {
        #[command(flatten)]
        stream: StreamArg,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Rebuild the file state from the receipts, or from the table
    Repair {
        #[command(flatten)]
        stream: StreamArg,
        /// The source's files are now here
        #[arg(long, value_name = "NEW")]
        source_moved: Option<String>,
    },
    /// Test each link of a deployed stream, and say what to fix
    Doctor(StreamArg),
    /// List a deployed stream's source now
    Backfill {
        #[command(flatten)]
        stream: StreamArg,
        /// Have the backfill function read this S3 Inventory report instead: the URL of its manifest.json
        #[arg(long, value_name = "MANIFEST")]
        inventory: Option<String>,
    },
    /// Stop a deployed stream's runs; arrivals are still recorded
    Pause(StreamArg),
    /// Let a paused stream run again
    Resume(StreamArg),
    /// Print a script with which a shell completes landfall's commands
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of a contract, for editors
    JsonSchema,
}

/// The arguments that named the stream, quoted for a shell.
pub fn stream_as_typed(typed: &ArgMatches) -> Option<String> {
    let (_, command) = typed.subcommand()?;
    let value = |name: &str| command.try_get_one::<String>(name).ok().flatten().map(String::as_str);
    let mut words = vec![value("stream").or(value("table"))?];
    for (flag, name) in [("--name", "name"), ("--deployment", "deployment")] {
        words.extend(value(name).filter(|value| !value.is_empty()).into_iter().flat_map(|value| [flag, value]));
    }
    shlex::try_join(words).ok()
}
