#!/usr/bin/env bash
# A stand-in for Antigravity's `agy`, written from its documented contract.
#
# Run N plays ~/agy/N.sh, or else ~/agy/ROLE.sh, in the verbs below, and leaves its arguments, input and role in
# ~/agy/N.args, N.input and N.role.
# A verb's text must need no escaping in JSON.
set -u

[[ $* == --version ]] && exec echo 1.0.0

state=$HOME/agy
number=1
while [[ -e $state/$number.args ]]; do number=$((number + 1)); done
cat >"$state/$number.input"
echo "${MUSTER_ROLE:-}" >"$state/$number.role"
arguments="$*"
echo "$arguments" >"$state/$number.args"

conversation=conversation-$number
if [[ $arguments =~ --conversation\ ([^ ]+) && -e $state/${BASH_REMATCH[1]} ]]; then
  conversation=${BASH_REMATCH[1]}
fi
# One line for each model call.
touch "$state/$conversation"
denied=

step() {
  printf '{"event":"step_update","step_update":{"step_index":%s,%s}}\n' "$(wc -l <"$state/$conversation")" "$1"
}

tool() {
  step "\"state\":\"$1\",\"step_type\":\"tool\",\"tool_name\":\"$2\",\"tool_info\":{\"parameters\":$3,\"output\":\"${4:-}\"}"
}

call_model() {
  echo >>"$state/$conversation"
}

string_in() {
  sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"
}

say() {
  call_model
  step "\"state\":\"ACTIVE\",\"step_type\":\"agent_response\",\"text_delta\":\"$1\""
  step '"state":"DONE","step_type":"agent_response"'
}

run() {
  call_model
  local input="{\"CommandLine\":\"$1\"}" verdict
  tool ACTIVE run_command "$input"
  verdict=$(sh -c "$(string_in command <.agents/hooks.json)" <<<"{\"toolCall\":{\"name\":\"run_command\",\"args\":$input}}")
  if [[ $(string_in decision <<<"$verdict") == deny ]]; then
    tool ERROR run_command "$input" "$(string_in reason <<<"$verdict")"
  elif [[ $arguments != *--dangerously-skip-permissions* ]]; then
    denied='{"action":"command","display_name":"RunCommand"}'
    tool ERROR run_command "$input"
  else
    tool DONE run_command "$input" "$(sh -c "$1" 2>&1 | tr -d '"\n')"
  fi
}

mcp() {
  call_model
  local answer
  coproc server { "$(string_in command <.agents/mcp_config.json)" gateway; }
  local replies=${server[0]} requests=${server[1]}
  local client='{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agy","version":"0"}}'
  echo "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":$client}" >&"$requests"
  read -r answer <&"$replies"
  echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' >&"$requests"
  echo "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"$1\",\"arguments\":$2}}" >&"$requests"
  read -r answer <&"$replies"
  exec {requests}>&-
  wait
  tool DONE "mcp_muster_$1" "$2" "$(string_in text <<<"$answer")"
}

fail() {
  echo "AGY_ERROR: {\"message\":\"$1\"}" >&2
  exit 3
}

echo "{\"event\":\"init\",\"conversation_id\":\"$conversation\",\"init\":{\"cwd\":\"$PWD\",\"tools\":[]}}"
script=$state/$number.sh
[[ -e $script ]] || script=$state/$MUSTER_ROLE.sh
# shellcheck source=/dev/null
source "$script"
calls=$(wc -l <"$state/$conversation")
usage="\"input_tokens\":$((calls * 1000)),\"output_tokens\":$((calls * 50)),\"total_tokens\":$((calls * 1050))"
echo "{\"event\":\"result\",\"result\":{\"conversation_id\":\"$conversation\",\"status\":\"SUCCESS\",\"usage\":{$usage},\"denied_actions\":[$denied]}}"
