# shellcheck shell=bash disable=SC2154
# The part of check-gpu that holds the agent's counts of CUDA calls to those of the programs that made them.
# Such a program prints "ready", makes its calls when it gets a line, and then prints its own counts, each as
# "count|READING|NUMBER|SERIES|LABEL" where the series must hold the label's text, and "done".

# Warmed up first, so that every library is loaded and probed before the count begins.
pytorch_program() {
  cat <<'END'
import sys
import torch

if not torch.cuda.is_available():
    sys.exit("this PyTorch has no CUDA")
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)).cuda()
optimizer = torch.optim.Adam(model.parameters())


def train(steps):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(steps):
            optimizer.zero_grad()
            model(torch.randn(64, 256, device="cuda")).sum().backward()
            optimizer.step()
        torch.cuda.synchronize()
    on_gpu = [event.name for event in profile.events() if event.device_type == torch.profiler.DeviceType.CUDA]
    return sum(not name.startswith(("Memcpy", "Memset", "Optimizer.")) for name in on_gpu)


train(2)
print("ready", flush=True)
sys.stdin.readline()
print(f"count|launches|{train(50)}|gpu_kernel_launch_calls_total|\ndone", flush=True)
sys.stdin.readline()
END
}

# Long enough for the agent to find a library, or to give up on a kernel's name.
scrape_when_settled() {
  sleep $((settle + 2))
  scrape "$1"
}

# count_calls NAME COMMAND... prints a row for each count. It returns 1 if one differs, or 2 if it cannot start.
count_calls() {
  local name="$1" log="$work/$1.log" cue
  shift
  say "Counting CUDA calls: $name"
  : >"$log"
  exec {cue}> >(exec "$@" >>"$log" 2>&1)
  load_pid=$!
  if await_output "$load_pid" "$log" $'(^|\n)ready'; then
    scrape_when_settled "$work/$name.first"
    echo >&"$cue"
    await_output "$load_pid" "$log" $'\ndone' || fail "$name did not finish: $(tail "$log")"
    scrape_when_settled "$work/$name.last"
  fi
  exec {cue}>&-
  stop "$load_pid"
  local pid="$load_pid"
  load_pid=''
  [[ -e "$work/$name.last" ]] || return 2
  awk -F '|' -v program="$name" -v process="process_pid=\"$pid\"" '
    FILENAME ~ /log$/ { if ($1 == "count") { reading[++rows] = $2; own[rows] = $3; series[rows] = $4; label[rows] = $5 } next }
    index($0, process) {
      count = split($0, words, " ")
      for (r = 1; r <= rows; r++) {
        if (index($0, series[r] "{") == 1 && (label[r] == "" || index($0, label[r])))
          traced[r] += FILENAME ~ /last$/ ? words[count] : -words[count]
      }
    }
    END {
      for (r = 1; r <= rows; r++) {
        is_same = own[r] > 0 && own[r] + 0 == traced[r] + 0
        failures += !is_same
        printf "%-9s  %-26s  %12.0f  %12.0f  %s\n", program, reading[r], own[r], traced[r], is_same ? "ok" : "FAIL: differs"
      }
      exit failures > 0
    }' "$log" "$work/$name.first" "$work/$name.last"
}

# Returns 1 if a count differs.
check_cuda() {
  local state status=0
  scrape "$work/cuda.agent"
  state="$(awk '/^rigwatch_source_status/ && /rigwatch_source="cuda"/' "$work/cuda.agent")"
  if [[ "$(<"$work/cuda.agent")" != *rigwatch_cuda_probe_hits_total* ]]; then
    printf '\nCUDA calls are unchecked, since the agent does not trace them: %s\n' "${state:-the source is off}"
    return
  fi
  printf '\n%-9s  %-26s  %12s  %12s  %s\n' Program 'CUDA calls' 'its count' rigwatch Result
  count_calls cuda-load "$load" --count || status=$?
  ((status < 2)) || fail "the load made no count: $(<"$work/cuda-load.log")"
  count_calls PyTorch python3 -c "$(pytorch_program)" || case $? in
    1) status=1 ;;
    *) printf 'PyTorch is unchecked: %s\n' "$(tail -n 1 "$work/PyTorch.log")" ;;
  esac
  return "$status"
}
