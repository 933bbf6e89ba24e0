-- The tools `glob` and `grep`.
local outputs = require("tools.outputs")

---@param found { paths: string[], total: integer }
---@return string
local function render_files(found)
  if found.total == 0 then
    return "No files found. An ignored folder is searched only when it is the `path`."
  end
  local rest = ("\n\n(The newest %d of %d files. Narrow the pattern or path.)"):format(
    #found.paths,
    found.total
  )
  return table.concat(found.paths, "\n") .. (found.total > #found.paths and rest or "")
end

---@param found dsh.Matches
---@return string
local function render_matches(found)
  local count = #found.matches
  local lines = { ("Found %d match%s"):format(count, count == 1 and "" or "es") }
  if count == 0 then
    lines[1] = "No matches found. An ignored file or folder is searched only when it is the `path`."
  elseif found.more then
    lines[1] = ("The first %d matches. For the rest, narrow the pattern, path or include."):format(count)
  end
  local path, any_cut
  for _, match in ipairs(found.matches) do
    if match.path ~= path then
      path = match.path
      lines[#lines + 1] = "\n" .. path
    end
    local cut = match.lineBytes and (" [cut: from byte %d of %d]"):format(match.fromByte, match.lineBytes)
    lines[#lines + 1] = ("Line %d: "):format(match.line) .. match.text .. (cut or "")
    any_cut = any_cut or cut
  end
  if any_cut then
    lines[#lines + 1] = "\n(For more of a cut line, use the shell: sed -n LINEp FILE | cut -b FROM-TO)"
  end
  if found.skipped[1] then
    lines[#lines + 1] = ("\n(%d skipped. The first: %s)"):format(#found.skipped, found.skipped[1])
  end
  return table.concat(lines, "\n")
end

---@param args { pattern: string, path?: string }
---@return string
local function summary(args)
  return args.pattern .. (args.path and " in " .. args.path or "")
end

---@type dsh.Plugin
return {
  name = "tool-fs-search",
  inject = { "tools", "sandbox" },
  config = {
    maxFiles = { type = "integer", default = 100, minimum = 1, description = "The most that glob lists." },
    maxMatches = { type = "integer", default = 250, minimum = 1, description = "The most that grep lists." },
    maxLineBytes = { type = "integer", default = 2000, minimum = 16, description = "Longer lines are cut." },
    timeoutMs = { type = "integer", default = 30000, minimum = 1, description = "For one search." },
  },
  apply = function(ctx, config)
    ctx.tools.register({
      name = "glob",
      description = ("List files by name, newest first, %d at most. Honours .gitignore."):format(
        config.maxFiles
      ),
      parameters = {
        { name = "pattern", type = "string", required = true, description = "Like *.rs or src/**/*.{ts,js}" },
        { name = "path", type = "string", description = "Folder to search" },
      },
      read_only = true,
      concurrency_safe = true,
      timeout_ms = config.timeoutMs,
      summary = summary,
      execute = function(args, call)
        local query = { pattern = args.pattern, path = args.path, limit = config.maxFiles }
        return require("dsh.workspace").glob(ctx.sandbox.of(call.agent, call), query)
      end,
      output = {
        schema = outputs.files,
        unchecked = true,
        render = function(_, found)
          return render_files(found)
        end,
      },
    })

    ctx.tools.register({
      name = "grep",
      description = ("Find lines in files, %d at most. Honours .gitignore."):format(config.maxMatches),
      parameters = {
        {
          name = "pattern",
          type = "string",
          required = true,
          description = "ripgrep regex; (?i) ignores case",
        },
        { name = "path", type = "string", description = "File or folder to search" },
        { name = "include", type = "string", description = "One glob, like *.rs" },
      },
      read_only = true,
      concurrency_safe = true,
      timeout_ms = config.timeoutMs,
      summary = summary,
      execute = function(args, call)
        return require("dsh.workspace").grep(ctx.sandbox.of(call.agent, call), {
          pattern = args.pattern,
          path = args.path,
          include = args.include,
          limit = config.maxMatches,
          max_line_bytes = config.maxLineBytes,
        })
      end,
      output = {
        schema = outputs.matches,
        unchecked = true,
        render = function(_, found)
          return render_matches(found)
        end,
      },
    })
  end,
}
