#include "artifacts/program.hpp"

namespace kbuild::artifacts {

Program::Cell Program::constant(Integer value) {
  for (const Constant& known : constants_) {
    if (known.value == value) return known.cell;
  }
  constants_.push_back({value, cell_count_});
  return cell_count_++;
}

Program::Cell Program::add(const Expression& expression) {
  std::vector<Cell> cells;  // of the nodes so far
  cells.reserve(expression.nodes.size());
  for (const auto& [op, a, b, c, value] : expression.nodes) {
    if (op <= Op::launch_fact) {
      cells.push_back(op == Op::constant ? constant(value)
                                         : a + (op == Op::param ? 0 : first_fact_));
      continue;
    }
    const bool is_unary = op == Op::negate || op == Op::logical_not || op == Op::complement;
    steps_.push_back(
        {op, cell_count_, cells[a], cells[is_unary ? a : b], cells[op == Op::choose ? c : a]});
    cells.push_back(cell_count_++);
  }
  return cells.back();
}

void Program::set_default(LaunchFact fact, Cell result) {
  steps_.push_back({Op::choose, cell_of(fact), cell_of(fact), cell_of(fact), result});
}

Integer evaluate(const Expression& expression, std::span<const Integer> values) {
  Program program(values.size());
  const Program::Cell result = program.add(expression);
  std::vector<Integer> cells(values.begin(), values.end());
  cells.resize(program.cell_count());
  program.run(cells.data());
  return cells[result];
}

}  // namespace kbuild::artifacts
