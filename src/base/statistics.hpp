#pragma once

#include <vector>

namespace shunter {

/// Both need at least one value.
double median(std::vector<double> values);
double mean(const std::vector<double>& values);

/// Of a sample; 0 for fewer than two values.
double standard_deviation(const std::vector<double>& values);

/// The value below which `probability` of Student's t distribution lies. The degrees of freedom need not be whole.
double student_quantile(double probability, double degrees_of_freedom);

}  // namespace shunter
