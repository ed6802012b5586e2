#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <new>

#include "arguments.h"
#include "base/error.h"
#include "tools.h"

namespace {

// A file that took the number of a closed stream would get its notes. These stand-ins fail on use.
void HoldClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace ingot;
  // A file that passes its size limit should be a failed write, not the end of the process.
  std::signal(SIGXFSZ, SIG_IGN);
  HoldClosedStreams();
  cli::Options options;
  std::optional<cli::Console> console;
  const auto fail = [&](const Error& error) {
    (console ? *console : console.emplace(options)).Fail(error);
    return static_cast<int>(error.kind());
  };
  try {
    const cli::Command command = cli::ParseArguments(argc, argv, options);
    if (options.quiet) setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1", 1);
    if (command != nullptr) command(options, console.emplace(options));
    return 0;
  } catch (const cli::FailedCheck&) {
    return 1;
  } catch (const Error& error) {
    return fail(error);
  } catch (const std::bad_alloc&) {
    return fail(RunError("there is not enough memory"));
  } catch (const std::exception& error) {
    return fail(RunError("{}", error.what()));
  }
}
