return {
  name = "greet-tool",
  inject = { "tools" },
  config = { greeting = { type = "string", default = "Hello" } },
  apply = function(ctx, config)
    ctx.tools.register({
      name = "greet",
      description = "Greet someone by name.",
      parameters = { name = { type = "string", required = true, description = "Who to greet" } },
      execute = function(args)
        return config.greeting .. ", " .. args.name .. "!"
      end,
    })
  end,
}
