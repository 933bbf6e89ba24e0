# What the tour's model says. Each `expect` is checked against the real result of the call before it.
replies:
  - text: I'll start by running the test.
    calls:
      - name: bash
        arguments: { command: bash test.sh, description: Run the tests }

  - expect: "FAIL: February 2000"
    text: One case fails, the year 2000. I'll find the code behind it. Calls that only read run in parallel.
    calls:
      - name: grep
        arguments: { pattern: is_leap_year }
      - name: read
        arguments: { file_path: calendar.sh }

  - expect: "year % 100 != 0"
    text: "`is_leap_year` skips every century, but one in four of them is a leap year."
    calls:
      - name: edit
        arguments:
          file_path: calendar.sh
          old_string: "((year % 4 == 0 && year % 100 != 0))"
          new_string: "((year % 4 == 0 && year % 100 != 0 || year % 400 == 0))"

  - calls:
      - name: bash
        arguments: { command: bash test.sh, description: Run the tests again }

  - expect: 4 tests passed
    text: |-
      The test passes: years divisible by 400 are leap years again.

      My words were scripted. The commands, the edit, the sandbox around them and the log were real. Try:

      - `/diff` to see what changed, and `/rewind` to take it back
      - `/plugins` to list the Lua plugins that did all this, the agent loop among them
      - `/exit`, then start dsh in a project of yours, where it asks for a real model

otherwise: I am a script, and have no more lines. Type `/exit`, then start dsh without `tour` for a real model.
