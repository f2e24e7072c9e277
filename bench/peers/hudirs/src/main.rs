//! Times the hudi-rs writer. Reads one job a line, as tab-separated fields,
//! and answers each with a line of JSON.

use std::error::Error;
use std::fs::File;
use std::time::Instant;

use arrow::ipc::{reader::FileReader, writer::FileWriter};
use arrow::record_batch::RecordBatch;
use arrow::util::display::array_value_to_string;
use hudi_core::table::{HoodieKey, ReadOptions, Table};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CODEC: &str = "hoodie.parquet.compression.codec";

#[tokio::main]
async fn main() -> Result<()> {
    let metadata_table = std::env::args().any(|arg| arg == "--metadata-table");
    for job in std::io::stdin().lines() {
        println!("{{\"Seconds\": {}}}", run(&job?, metadata_table).await?);
    }
    Ok(())
}

async fn run(job: &str, metadata_table: bool) -> Result<f64> {
    let fields: Vec<&str> = job.split('\t').collect();
    let [op, url, file, codec, key, order_by, partition_by] = fields[..] else {
        return Err(format!("a job has seven fields: {job}").into());
    };
    if op == "read" {
        export(url, file).await?;
        return Ok(0.0);
    }
    let batches = FileReader::try_new_buffered(File::open(file)?, None)?
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let doomed = match op {
        "delete" => record_keys(&batches, &names(key))?,
        _ => Vec::new(),
    };
    let options = storage_options().chain([(CODEC.to_string(), codec.to_string())]);

    let start = Instant::now();
    if op == "load" {
        let mut builder = Table::create(url)
            .with_table_name("bench")
            .with_record_key_fields(names(key))
            .with_ordering_fields(names(order_by))
            .with_partition_fields(names(partition_by))
            .with_metadata_table_enabled(metadata_table)
            .with_option(CODEC, codec);
        for (name, value) in storage_options() {
            builder = builder.with_storage_option(name, value);
        }
        builder.create().await?.append(batches).await?;
    } else {
        let mut table = Table::new_with_options(url, options).await?;
        match op {
            "delete" => table.delete_keys(doomed).await?,
            _ => table.upsert(batches).await?,
        };
    }
    Ok(start.elapsed().as_secs_f64())
}

async fn export(url: &str, file: &str) -> Result<()> {
    let table = Table::new_with_options(url, storage_options()).await?;
    let batches = table.read(&ReadOptions::new()).await?;
    let schema = batches.first().ok_or("the table is empty")?.schema();
    let mut writer = FileWriter::try_new_buffered(File::create(file)?, &schema)?;
    for batch in &batches {
        writer.write(batch)?;
    }
    Ok(writer.finish()?)
}

fn record_keys(batches: &[RecordBatch], key: &[&str]) -> Result<Vec<HoodieKey>> {
    let mut keys = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let mut parts = Vec::new();
            for name in key {
                let value = array_value_to_string(&batch[*name], row)?;
                parts.push(match key.len() {
                    1 => value,
                    _ => format!("{name}:{value}"),
                });
            }
            keys.push(HoodieKey {
                record_key: parts.join(","),
                partition_path: String::new(),
            });
        }
    }
    Ok(keys)
}

fn storage_options() -> impl Iterator<Item = (String, String)> {
    std::env::vars()
        .filter(|(name, _)| name.starts_with("AWS_"))
        .map(|(name, value)| (name.to_lowercase(), value))
}

fn names(list: &str) -> Vec<&str> {
    list.split_terminator(',').collect()
}
