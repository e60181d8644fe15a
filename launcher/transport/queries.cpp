#include "launcher/transport/queries.hpp"

#include "launcher/transport/subprocess.hpp"

namespace drover::launcher {

Task<Answer> query(Loop& loop, std::vector<std::string> argv, Duration patience) {
  Answer answer;
  try {
    Subprocess program(loop,
                       {.argv = std::move(argv), .new_session = true, .die_with_parent = true});
    Alarm deadline(loop);
    deadline.set(patience, [&] { program.close(); });
    answer.output = co_await read_all(program);
    answer.ending = co_await program.wait();
  } catch (const Error& error) {
    answer.ending.errors = error.what();
  }
  co_return answer;
}

Task<Answer> SharedQueries::ask(std::vector<std::string> argv, Duration patience) {
  while (asking_) co_await answered_.wait();
  if (answers_.contains(argv)) co_return answers_.at(argv);
  asking_ = true;
  const Answer answer = co_await query(loop_, argv, patience);
  asking_ = false;
  answered_.notify();
  if (answer.success()) answers_[argv] = answer;
  co_return answer;
}

}  // namespace drover::launcher
