-- The tools `read`, `write` and `edit`.

---What an intent hook returns: the version that an existing file must have, false if none may exist, or nil.
---@alias dsh.Precondition { version?: string|false }

local FILE_PATH = { name = "file_path", type = "string", required = true }

---@param page dsh.Page
---@return string
local function render_page(page)
  local lines, last = {}, page.offset + #page.lines - 1
  for index, line in ipairs(page.lines) do
    lines[index] = page.offset + index - 1 .. ": " .. line
  end
  for _, cut in ipairs(page.cut) do
    local index = cut.line - page.offset + 1
    lines[index] = lines[index] .. (" [cut: %d of %d bytes]"):format(#page.lines[index], cut.bytes)
  end
  local footer = ("(End of file: %d line%s)"):format(last, last == 1 and "" or "s")
  if page.more then
    local total = page.totalLines and " of " .. page.totalLines or ""
    footer = ("(Lines %d-%d%s. Use offset=%d to go on.)"):format(page.offset, last, total, last + 1)
  end
  if page.cut[1] then
    footer = footer
      .. "\n(For more of a cut line, use grep, or the shell: sed -n LINEp FILE | cut -b FROM-TO)"
  end
  local body = table.concat(lines, "\n") .. (lines[1] and "\n\n" or "") .. footer
  return "<path>" .. page.path .. "</path>\n<type>file</type>\n<content>\n" .. body .. "\n</content>"
end

---@param args { file_path: string }
---@return string
local function summary(args)
  return args.file_path
end

---@param call dsh.Call
---@param file dsh.Page|dsh.Changed
local function observed(call, file)
  call.agent.ctx.emit(
    "fs/observed",
    { agent = call.agent, call = call, path = file.path, version = file.version }
  )
end

---@param ctx dsh.Context
---@param config table
---@return dsh.Tool
local function read_tool(ctx, config)
  return {
    name = "read",
    description = "Read a text file, with line numbers.",
    parameters = {
      FILE_PATH,
      { name = "offset", type = "integer", minimum = 0, description = "First line, from 1" },
      {
        name = "limit",
        type = "integer",
        minimum = 1,
        description = ("Lines, %d at most"):format(config.maxLines),
      },
    },
    read_only = true,
    concurrency_safe = true,
    spill = false,
    summary = summary,
    execute = function(args, call)
      local page, err = require("dsh.workspace").read(ctx.sandbox.of(call.agent, call), args.file_path, {
        offset = args.offset or 1,
        limit = math.min(args.limit or config.maxLines, config.maxLines),
        max_line_chars = config.maxLineChars,
        max_bytes = config.maxBytes,
      })
      if not page then
        return nil, err
      elseif page.offset > 1 and not page.lines[1] then
        local message = ("offset %d is past the end of %s, which has %d lines"):format(
          page.offset,
          page.path,
          page.totalLines
        )
        return nil, require("dsh.task").failure("INVALID_ARGS", message)
      end
      observed(call, page)
      return page
    end,
    output = {
      render = function(_, page)
        return render_page(page)
      end,
    },
  }
end

---@param _ table
---@param changed dsh.Changed
---@return string
local function render_change(_, changed)
  if changed.replacements > 0 then
    local places = changed.replacements > 1 and (" in %d places"):format(changed.replacements) or ""
    return ("Edited %s%s."):format(changed.path, places)
  end
  return (changed.operation == "create" and "Created %s." or "Overwrote %s."):format(changed.path)
end

---Completes a tool that changes a file.
---@param ctx dsh.Context
---@param tool table Its name, description and parameters.
---@param change fun(sandbox: dsh.Sandbox, path: string, args: table, options: dsh.ChangeOptions): dsh.Changed?, any
---@return dsh.Tool
local function changing_tool(ctx, tool, change)
  ---@param args table
  ---@param call dsh.Call
  ---@param options dsh.ChangeOptions
  ---@return dsh.Changed? changed
  ---@return dsh.Failure? err
  local function run(args, call, options)
    local sandbox = ctx.sandbox.of(call.agent, call)
    local path, err = sandbox:resolve(args.file_path)
    if not path then
      return nil, err
    end
    local intent = { agent = call.agent, call = call, path = path }
    local precondition = call.agent.ctx.waterfall("fs/" .. tool.name .. "-intent", intent)
    options.version = precondition and precondition.version
    return change(sandbox, args.file_path, args, options)
  end

  tool.summary, tool.output = summary, { render = render_change }
  tool.execute = function(args, call)
    local changed, err = run(args, call, {})
    if changed then
      observed(call, changed)
    end
    return changed, err
  end
  tool.preview = function(args, call)
    local changed, err = run(args, call, { dry_run = true, max_diff_bytes = math.maxinteger })
    return changed and { path = changed.path, diff = changed.diff and changed.diff.text or "(binary)" }, err
  end
  tool.meta = function(_, changed)
    local diff = changed.diff or {}
    return {
      path = changed.path,
      diff = diff.text,
      added = diff.added,
      removed = diff.removed,
      truncated = diff.truncated or nil,
    }
  end
  return tool
end

---@type dsh.Plugin
return {
  name = "tool-fs",
  inject = { "tools", "sandbox" },
  config = {
    maxLines = {
      type = "integer",
      default = 2000,
      minimum = 1,
      description = "The most that one read shows.",
    },
    maxBytes = {
      type = "integer",
      default = 51200,
      minimum = 1,
      description = "The most that one read shows.",
    },
    maxLineChars = { type = "integer", default = 2000, minimum = 1, description = "Longer lines are cut." },
  },
  apply = function(ctx, config)
    ctx.tools.register(read_tool(ctx, config))

    ctx.tools.register(changing_tool(ctx, {
      name = "write",
      description = "Create a file, or replace one that you have read.",
      parameters = { FILE_PATH, { name = "content", type = "string", required = true } },
    }, function(sandbox, path, args, options)
      return require("dsh.workspace").write(sandbox, path, args.content, options)
    end))

    ctx.tools.register(changing_tool(ctx, {
      name = "edit",
      description = "Replace exact text in a file that you have read. It must occur once, unless replace_all is set.",
      parameters = {
        FILE_PATH,
        {
          name = "old_string",
          type = "string",
          required = true,
          description = "As read shows it, without line numbers",
        },
        { name = "new_string", type = "string", required = true },
        { name = "replace_all", type = "boolean" },
      },
    }, function(sandbox, path, args, options)
      local edit = { old = args.old_string, new = args.new_string, all = args.replace_all }
      return require("dsh.workspace").edit(sandbox, path, edit, options)
    end))
  end,
}
