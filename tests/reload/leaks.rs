//! However often a plugin is reloaded, one of each thing that it owns remains.
#![cfg(target_os = "linux")]

use std::fs;

use crate::support::*;

/// Owns one of everything. Its tool says which versions' timers, listeners and tasks are alive, and the heap's size.
fn save_owner(project: &Project, version: usize) {
    let body = format!(
        "local alive = ctx.keep('alive', function() return {{}} end)
        local ballast = ('x'):rep(50000) .. {version}
        local function mark(what) alive[what .. ' ' .. ballast:sub(50001)] = true end
        ctx.every(2, function() mark('timer') end)
        ctx.after(3600000, function() mark('late timer') end)
        ctx.on('census', function() mark('listener') end)
        ctx.spawn(function() while true do task.sleep(2) mark('task') end end)
        ctx.provide('owned', {{ ballast = ballast }})
        assert(require('dsh.process').spawn({{ argv = {{ 'sleep', '600' }} }}))
        probe.tool(ctx, 'slow', function() probe.await('slow') return '{version}' end)
        probe.tool(ctx, 'census', function()
          for key in pairs(alive) do alive[key] = nil end
          ctx.emit('census')
          repeat task.sleep(20) until alive['timer {version}'] and alive['task {version}']
          local names = {{}}
          for name in pairs(alive) do names[#names + 1] = name end
          table.sort(names)
          collectgarbage() collectgarbage()
          return {{ alive = names, heap = math.floor(collectgarbage('count')) }}
        end)"
    );
    project.probe("owner", &["tools"], &body);
}

fn reload(live: &Live, versions: std::ops::RangeInclusive<usize>) {
    for version in versions {
        live.change("changed owner", |project| save_owner(project, version));
    }
}

#[derive(Debug)]
struct Census {
    heap_kb: u64,
    resident_kb: u64,
    descriptors: usize,
    processes: usize,
}

#[track_caller]
fn census(live: &mut Live, version: usize) -> Census {
    let report: Value = serde_json::from_str(&live.call("census")).unwrap();
    assert_eq!(report["alive"], json!(["listener", "task", "timer"].map(|what| format!("{what} {version}"))));
    let pid = live.dsh().pid();
    let children = || processes(&live.project).iter().filter(|name| *name == "sleep").count();
    live.dsh().wait_until("one child remains", || children() == 1);
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.split("RssAnon:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Census {
        heap_kb: report["heap"].as_u64().unwrap(),
        resident_kb: resident.unwrap().parse().unwrap(),
        descriptors: descriptors(pid),
        processes: processes(&live.project).len(),
    }
}

fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// The names of the processes that were started in the project, and of their children, unreaped ones included.
fn processes(project: &Project) -> Vec<String> {
    let home = format!("HOME={}\0", project.home.display());
    let is_ours =
        |pid: &str| fs::read_to_string(format!("/proc/{pid}/environ")).is_ok_and(|it| it.contains(&home));
    let name_if_ours = |pid: &str| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once(" (")?.1.rsplit_once(") ")?;
        (is_ours(pid) || is_ours(rest.split(' ').nth(1)?)).then(|| name.to_string())
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| name_if_ours(entry.ok()?.file_name().to_str()?))
        .collect()
}

#[test]
fn twenty_reloads_under_a_running_tool_leave_one_of_everything() {
    let mut live = Live::start(&[], |project| save_owner(project, 0));
    live.reply(call("slow", "{}"));
    live.dsh().wait_for_note(&live.project, "waiting slow");
    reload(&live, 1..=20);
    live.project.release("slow");
    assert_eq!(live.next_request().results(), ["0"]);
    census(&mut live, 20);

    live.finish();
    wait_until("the last child has gone too", || processes(&live.project).is_empty());
}

#[test]
fn a_thousand_reloads_leave_memory_descriptors_timers_and_children_flat() {
    let mut live = Live::start(&[], |project| save_owner(project, 0));
    // The first call loads modules that stay.
    census(&mut live, 0);
    reload(&live, 1..=200);
    let before = census(&mut live, 200);
    reload(&live, 201..=1000);
    let after = census(&mut live, 1000);

    // Keeping even one version in a hundred would cost 400 KB.
    assert!(after.heap_kb < before.heap_kb + 100, "{before:?} grew to {after:?}");
    assert!(after.resident_kb < before.resident_kb + 4000, "{before:?} grew to {after:?}");
    assert!(after.processes <= before.processes, "{before:?} grew to {after:?}");
    live.dsh()
        .wait_until("no descriptor is left over", || descriptors(live.dsh().pid()) <= before.descriptors);
    live.finish();
}
