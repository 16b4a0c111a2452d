// The fused refit loop. It matches the Numba loop in ../cpu function for function; the formulas are there.
//
// A team of TEAM threads shares one refit. Coordinate i of a vector is item i / TEAM of member i % TEAM,
// so each thread holds only a few numbers of it. Small teams share a warp, and move in step: branches
// on data are selections, and loops run until the whole warp is done. A large team is a whole block,
// whose warps add up their sums in shared memory.
//
// The launcher defines REAL, BLOCK, TEAM, ITEMS, IN_REGISTERS, N_UPDATES (2 when a column changes, else 0),
// N_RESPONSES, the fields of the Plan, the numbers of the statistics, and the numerical limits.
// Constants are written as whole numbers, because a literal such as 1.0 would bring float64 into float32.

#define STEP __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#if IN_REGISTERS
#define EACH_ITEM(m) UNROLLED for (int m = 0; m < ITEMS; ++m)
#else
#define EACH_ITEM(m) _Pragma("unroll 2") for (int m = 0; m < ITEMS; ++m)
#endif
#if IN_REGISTERS && (N_COMPONENTS + N_ORTHOGONAL) * N_RESPONSES <= 5
#define FEW_UNROLLED UNROLLED
#else
#define FEW_UNROLLED _Pragma("unroll 1")
#endif
#define EACH(k, count) UNROLLED for (int k = 0; k < (count); ++k)

typedef long long Index;
typedef REAL Real;

constexpr int WIDTH = N_UPDATES + N_RESPONSES;
constexpr int SPARE = N_COMPONENTS > N_RESPONSES ? N_COMPONENTS : N_RESPONSES;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Coordinates past the size are zero in every vector, so only loads and stores need to know it.
struct Vector {
    Real item[ITEMS];
    STEP Real& operator[](int m) { return item[m]; }
    STEP Real operator[](int m) const { return item[m]; }
};

// K = diag(eigenvalues) - aa' + bb'. The border holds a and b, if any, and then the fitted responses.
struct Kernel {
    Vector eigenvalues;
    Vector border[WIDTH];
    int size;
};

// Pointers to separate arrays, so that one indexed in a loop does not take the others out of registers.
struct Workspace {
    Vector *scores, *duals, *residuals, *candidates, *space, *space_images;
    Real* loadings;
};

#define LAY_OUT(workspace)                                                                       \
    Vector scores[N_ORTHOGONAL + N_COMPONENTS], duals[N_COMPONENTS], residuals[N_RESPONSES];     \
    Vector candidates[N_RESPONSES], space[SPARE], space_images[SPARE];                           \
    Real loadings[N_COMPONENTS * N_RESPONSES];                                                 \
    const Workspace workspace = {scores, duals, residuals, candidates, space, space_images, loadings}

// ---- Teams and vectors

STEP int member() { return threadIdx.x % TEAM; }
STEP int coordinate(int m) { return m * TEAM + member(); }
STEP Index team_index() { return (blockIdx.x * (Index)blockDim.x + threadIdx.x) / TEAM; }
STEP bool any_lane(bool condition) { return __any_sync(WHOLE_WARP, condition); }
STEP Real not_a_number() { return __int_as_float(0x7fc00000); }
STEP Real sign(int k) { return k >= N_UPDATES ? 0 : k == 0 ? 1 : -1; }

template <class Combine>
STEP Real across_lanes(Real value, int n_lanes, Combine combine) {
    UNROLLED for (int distance = n_lanes / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

// Every member gets the same bits, so all take the same branches.
template <class Combine>
STEP Real across_team(Real value, Combine combine) {
#if TEAM > 32
    __shared__ Real of_warps[TEAM / WARP];
    value = across_lanes(value, WARP, combine);
    __syncthreads();  // the previous values have been read
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    return across_lanes(of_warps[threadIdx.x % (TEAM / WARP)], TEAM / WARP, combine);
#else
    return across_lanes(value, TEAM, combine);
#endif
}

STEP Real team_sum(Real value) { return across_team(value, [](Real a, Real b) { return a + b; }); }
STEP Real team_max(Real value) { return across_team(value, [](Real a, Real b) { return fmax(a, b); }); }

STEP void load(Vector& target, const Real* source, int size, Index stride = 1) {
    EACH_ITEM(m) target[m] = coordinate(m) < size ? source[coordinate(m) * stride] : 0;
}

STEP void store(Real* target, const Vector& source, int size, Index stride) {
    EACH_ITEM(m) if (coordinate(m) < size) target[coordinate(m) * stride] = source[m];
}

STEP Real entry(const Vector& vector, int i) {
    Real found = 0;
    EACH_ITEM(m) found = coordinate(m) == i ? vector[m] : found;
    return TEAM > WARP ? team_sum(found) : __shfl_sync(WHOLE_WARP, found, i % TEAM, TEAM);
}

STEP void set_entry(Vector& vector, int i, Real value) {
    EACH_ITEM(m) vector[m] = coordinate(m) == i ? value : vector[m];
}

STEP Real dot(const Vector& left, const Vector& right) {
    Real sum = 0;
    EACH_ITEM(m) sum += left[m] * right[m];
    return team_sum(sum);
}

STEP void assign(Vector& target, Real factor, const Vector& source) {
    EACH_ITEM(m) target[m] = factor * source[m];
}

STEP void subtract(Vector& target, Real factor, const Vector& source) {
    EACH_ITEM(m) target[m] -= factor * source[m];
}

STEP Real inverse_root(Real squares, Real floor) { return squares > floor ? rsqrt(squares) : 0; }

STEP void project_out(Vector& vector, const Vector* basis, const Vector* probes, int count) {
    FEW_UNROLLED for (int k = 0; k < count; ++k) subtract(vector, dot(probes[k], vector), basis[k]);
}

// image = K vector
STEP void multiply(const Kernel& kernel, const Vector& vector, Vector& image) {
    EACH_ITEM(m) image[m] = kernel.eigenvalues[m] * vector[m];
    EACH(k, N_UPDATES) subtract(image, sign(k) * dot(kernel.border[k], vector), kernel.border[k]);
}

// ---- The secular equation, on the first USED vectors of the border: all, or a and b alone

// row = W[pivot]; returns L[pivot]
template <int USED>
STEP Real read_pivot(const Kernel& kernel, int pivot, Real* row) {
    EACH(k, USED) row[k] = entry(kernel.border[k], pivot);
    return entry(kernel.eigenvalues, pivot);
}

// Solves a symmetric system (lower triangle) in place; returns its count of positive eigenvalues.
template <int USED>
STEP int solve_small(Real (&matrix)[USED][USED], Real* solution) {
    int positive = 0;
    EACH(k, USED) {
        positive += matrix[k][k] > 0;
        const Real inverse = 1 / matrix[k][k];
        EACH(row, USED) if (row > k) {
            const Real factor = matrix[k][row] = matrix[row][k] * inverse;
            solution[row] -= factor * solution[k];
            EACH(column, USED) if (k < column && column <= row) matrix[row][column] -= factor * matrix[column][k];
        }
        solution[k] *= inverse;
    }
    UNROLLED for (int k = USED - 1; k >= 0; --k)
        EACH(row, USED) if (row > k) solution[k] -= matrix[k][row] * solution[row];
    return positive;
}

// score = t and mix = -v at this shift. Returns |t|^2; above = the number of roots above this branch.
template <int USED>
STEP Real trial_score(
    const Kernel& kernel, Real shift, int pivot, const Real* row, Real* mix, Vector& score, int& above
) {
    Real matrix[USED][USED] = {};
    int poles = 0;
    EACH_ITEM(m) {
        const Real inverse = 1 / (kernel.eigenvalues[m] - shift);
        score[m] = coordinate(m) == pivot ? 0 : inverse;
        poles += score[m] > 0;
        EACH(k, USED) {
            const Real weighted = kernel.border[k][m] * score[m];
            EACH(column, USED) if (column <= k) matrix[k][column] -= weighted * kernel.border[column][m];
        }
    }
    EACH(k, USED) {
        EACH(column, USED) if (column <= k) matrix[k][column] = team_sum(matrix[k][column]);
        matrix[k][k] += sign(k);
        mix[k] = row[k];
    }
    above = (int)team_sum(poles) + solve_small(matrix, mix) - (USED - N_UPDATES + (N_UPDATES > 0));
    EACH_ITEM(m) {
        Real pull = 0;
        EACH(k, USED) pull += kernel.border[k][m] * mix[k];
        score[m] = coordinate(m) == pivot ? 1 : pull * score[m];
    }
    return dot(score, score);
}

STEP int largest_entry(const Vector& vector) {
    Real largest = 0;
    int position = 0;
    EACH_ITEM(m) if (fabs(vector[m]) > largest) largest = fabs(vector[m]), position = coordinate(m);
    const bool is_largest = largest == team_max(largest);
    return (int)team_max(is_largest ? position : 0);
}

// score = the unit eigenvector of the eigenvalue with `order` others above it, which is `shift`. Returns whether it settled.
template <int USED>
STEP bool orthogonal_score(
    const Kernel& kernel, int order, const Real* start, Real column_squares, Vector& score, Real& shift
) {
    Real low = start[2], high = fmin(start[3] + column_squares, start[4]);
    shift = start[0];
    int pivot = (int)start[1];
    Real row[USED], mix[USED], squares;
    Real pole = read_pivot<USED>(kernel, pivot, row);
    bool found;
    _Pragma("unroll 1") for (int step = 0; step < SECULAR_STEPS; ++step) {
        int above;
        squares = trial_score<USED>(kernel, shift, pivot, row, mix, score, above);
        Real value = pole - shift;
        EACH(k, USED) value -= row[k] * mix[k];
        const bool on_branch = above == order;
        const Real tolerance = SECULAR_TOLERANCE * (USED > N_UPDATES ? shift : shift + pole);
        found = on_branch && value * value < tolerance * tolerance * squares;
        if (!any_lane(!found)) break;
        if (above > order || (on_branch && value > 0)) low = shift;
        if ((above < order && squares > 0) || (on_branch && value < 0)) high = shift;
        const Real newton = shift + value / squares;
        const bool trusted = on_branch && newton > low && newton < high;
        shift = found ? shift : trusted ? newton : (low + high) / 2;
        const bool weak = !found && squares > PIVOT_SQUARES;
        if (any_lane(weak)) {
            const int largest = largest_entry(score);
            pivot = weak ? largest : pivot;
            pole = read_pivot<USED>(kernel, pivot, row);
        }
    }
    const Real scale = rsqrt(squares);
    assign(score, scale, score);
    EACH(k, USED) {
        const Vector& side = kernel.border[k];
        const Real error = dot(side, score) - sign(k) * mix[k] * scale;
        const Real allowed = k < N_UPDATES && USED > N_UPDATES ? shift * shift / column_squares : dot(side, side);
        found &= error * error < SECULAR_CHECK * SECULAR_CHECK * allowed;
    }
    return found;
}

// ---- The filter and PLS

// The leading eigenvector of a small positive matrix, by squaring it until it has rank one.
STEP void leading_mix(Real (&matrix)[N_RESPONSES][N_RESPONSES], Real* mix) {
    bool unfinished = true;
    _Pragma("unroll 1") for (int step = 0; step < SQUARINGS; ++step) {
        Real squared[N_RESPONSES][N_RESPONSES] = {}, trace = 0, purity = 0;
        EACH(k, N_RESPONSES) trace += matrix[k][k];
        const Real scale = trace > 0 ? 1 / trace : 0;
        EACH(row, N_RESPONSES) {
            EACH(column, N_RESPONSES) EACH(k, N_RESPONSES)
                squared[row][column] += (scale * matrix[row][k]) * (scale * matrix[k][column]);
            purity += squared[row][row];
        }
        if (unfinished) EACH(row, N_RESPONSES) EACH(column, N_RESPONSES) matrix[row][column] = squared[row][column];
        unfinished &= purity < 1 - IMPURITY && purity > 0;
        if (!any_lane(unfinished)) break;
    }
    Real largest = -1;
    EACH(row, N_RESPONSES) if (matrix[row][row] > largest) {
        largest = matrix[row][row];
        EACH(k, N_RESPONSES) mix[k] = matrix[row][k];
    }
}

// direction = the mix of the candidates with the longest X' direction; image = K direction.
STEP void leading_direction(const Kernel& kernel, const Vector* candidates, Vector& direction, Vector& image) {
    Real matrix[N_RESPONSES][N_RESPONSES], mix[N_RESPONSES] = {};
    EACH(row, N_RESPONSES) {
        multiply(kernel, candidates[row], image);
        EACH(column, N_RESPONSES) if (column <= row)
            matrix[row][column] = matrix[column][row] = dot(image, candidates[column]);
    }
    leading_mix(matrix, mix);
    assign(direction, mix[0], candidates[0]);
    EACH(k, N_RESPONSES) if (k > 0) subtract(direction, -mix[k], candidates[k]);
    multiply(kernel, direction, image);
}

// Adds X' dual to the loading space, whose `count` dual vectors are orthonormal under K.
STEP void extend_space(const Kernel& kernel, const Workspace& workspace, int count, const Vector& dual) {
    Vector vector = dual, image;
    project_out(vector, workspace.space, workspace.space_images, count);
    multiply(kernel, vector, image);
    const Real scale = inverse_root(dot(vector, image), 0);
    assign(workspace.space[count], scale, vector);
    assign(workspace.space_images[count], scale, image);
}

// Makes score a unit vector orthogonal to the first `count` scores.
STEP void orthonormalize(Vector& score, const Vector* scores, int count) {
    EACH(pass, 2) project_out(score, scores, scores, count);
    assign(score, inverse_root(dot(score, score), 0), score);
}

STEP void opls_filter(const Kernel& kernel, const Workspace& workspace) {
    Vector predictive, direction, score;
    EACH(k, N_RESPONSES) extend_space(kernel, workspace, k, kernel.border[N_UPDATES + k]);
    leading_direction(kernel, kernel.border + N_UPDATES, direction, predictive);
    assign(predictive, inverse_root(dot(direction, predictive), 0), predictive);
    FEW_UNROLLED for (int order = 0; order < N_ORTHOGONAL; ++order) {
        project_out(predictive, workspace.scores, workspace.scores, order);
        direction = predictive;
        project_out(direction, workspace.space, workspace.space_images, N_RESPONSES);
        multiply(kernel, direction, score);
        project_out(score, workspace.space_images, workspace.space, N_RESPONSES);
        const Real squares = dot(predictive, predictive);
        assign(score, inverse_root(dot(direction, score), SPENT * squares * squares), score);
        orthonormalize(score, workspace.scores, order);
        workspace.scores[order] = score;
    }
}

STEP bool dosc_filter(const Kernel& kernel, const Workspace& workspace, const Real* starts, Real column_squares) {
    bool settled = true;
    FEW_UNROLLED for (int order = 0; order < N_ORTHOGONAL; ++order) {
        Vector score;
        Real value;
        settled &= orthogonal_score<WIDTH>(kernel, order, starts + 5 * order, column_squares, score, value);
        if (order > 0) orthonormalize(score, workspace.scores, order);
        workspace.scores[order] = score;
    }
    return settled;
}

// The next PLS component: score = the new part of K direction, and the residuals lose their share of it.
STEP bool krylov_step(const Kernel& kernel, const Workspace& workspace, int component, Real column_squares) {
    Vector score, dual;
    if (N_RESPONSES == 1) {
        dual = workspace.residuals[0];
        multiply(kernel, dual, score);
    } else {
        leading_direction(kernel, SIMPLS ? workspace.candidates : workspace.residuals, dual, score);
    }
    const Real noise = CANCELLATION * column_squares;
    const Real least = N_UPDATES ? noise * noise * dot(dual, dual) : 0;
    Real lost = 0;
    FEW_UNROLLED for (int earlier = 0; earlier < N_ORTHOGONAL + component; ++earlier) {
        const Real overlap = dot(workspace.scores[earlier], score);
        subtract(score, overlap, workspace.scores[earlier]);
        lost += overlap * overlap;
        if (STATISTIC == BETA_A && earlier >= N_ORTHOGONAL) subtract(dual, overlap, workspace.duals[earlier - N_ORTHOGONAL]);
    }
    const Real squares = dot(score, score), scale = inverse_root(squares, SPENT * lost);
    assign(score, scale, score);
    workspace.scores[N_ORTHOGONAL + component] = score;
    if (STATISTIC == BETA_A || STATISTIC == VIP) assign(workspace.duals[component], STATISTIC == VIP ? 1 : scale, dual);
    EACH(k, N_RESPONSES) {
        const Real loading = workspace.loadings[component * N_RESPONSES + k] = dot(score, workspace.residuals[k]);
        subtract(workspace.residuals[k], loading, score);
    }
    if (N_RESPONSES > 1 && SIMPLS && component + 1 < N_COMPONENTS) {
        extend_space(kernel, workspace, component, score);
        EACH(k, N_RESPONSES) project_out(workspace.candidates[k], workspace.space + component, workspace.space_images + component, 1);
    }
    return !(squares < least + LEAST_NEW * lost);
}

// Fills the workspace with the PLS components that follow its orthogonal scores. Returns whether they settled.
STEP bool pls(const Kernel& kernel, const Workspace& workspace, Real column_squares) {
    // Cut scores are no longer orthonormal, nor orthogonal to the responses.
    FEW_UNROLLED for (int order = 0; CUTS && order < N_ORTHOGONAL; ++order)
        orthonormalize(workspace.scores[order], workspace.scores, order);
    EACH(k, N_RESPONSES) {
        workspace.residuals[k] = kernel.border[N_UPDATES + k];
        if (CUTS) project_out(workspace.residuals[k], workspace.scores, workspace.scores, N_ORTHOGONAL);
        if (N_RESPONSES > 1) workspace.candidates[k] = workspace.residuals[k];
    }
    bool settled = true;
    FEW_UNROLLED for (int component = 0; component < N_COMPONENTS; ++component)
        settled &= krylov_step(kernel, workspace, component, column_squares);
    return settled;
}

#if N_UPDATES

// ---- One column permuted

// Sets b, and for a new direction its length and the responses' coordinates along it.
STEP bool place_column(Kernel& kernel, const Real* limits, const Real* projected, int n_projected, Real squares) {
    const int rank = kernel.size - N_EXTRA;
    n_projected -= N_COVARIATES;
    Real along = 0;
    for (int i = member(); i < N_COVARIATES; i += TEAM) along += projected[n_projected + i] * projected[n_projected + i];
    const Real left = N_COVARIATES ? squares - team_sum(along) : squares;
    const Real gain = N_COVARIATES ? sqrt(squares / left) : 1;
    const bool settled = left > LEFT_BY_COVARIATES * squares;
    Vector& fresh = kernel.border[1];
    load(fresh, projected, rank);
    if (N_COVARIATES) assign(fresh, gain, fresh);
    if (!N_EXTRA) return settled;
    Real outside = 0;
    for (int i = rank + N_RESPONSES + member(); i < n_projected; i += TEAM) outside += projected[i] * projected[i];
    outside = n_projected > rank + N_RESPONSES ? gain * gain * team_sum(outside) : squares - dot(fresh, fresh);
    const bool is_inside = outside < limits[0] * squares;
    const Real length = sqrt(outside);
    set_entry(fresh, rank, is_inside ? 0 : length);
    EACH(k, N_RESPONSES)
        set_entry(kernel.border[N_UPDATES + k], rank, is_inside ? 0 : gain * projected[rank + k] / length);
    return settled && (is_inside || outside > limits[1] * squares);
}

// reader = pinv(K) b; and for a column without slack, the responses projected on the refit's span.
STEP bool inverse_of_column(Kernel& kernel, const Real* inverses, Real slack, Real squares, int rank, Vector& reader) {
    const Vector& fresh = kernel.border[1];
    Vector solved;
    load(reader, inverses, kernel.size);
    EACH_ITEM(m) solved[m] = reader[m] * kernel.border[0][m], reader[m] *= fresh[m];
    // A warp can hold columns with and without slack, so every sum is taken for both.
    const Real overlap = dot(solved, fresh), leverage = dot(reader, fresh);
    const Real outside = rank < kernel.size ? entry(fresh, rank) : 0;
    const bool has_slack = slack > 0;
    if (has_slack) {
        const Real scale = outside > 0 ? 0 : 1 / (slack * (1 + leverage) + overlap * overlap);
        EACH_ITEM(m) reader[m] = (scale * slack) * reader[m] + (scale * overlap) * solved[m];
        if (outside > 0) set_entry(reader, rank, 1 / outside);
    }
    if (!any_lane(!has_slack)) return true;
    const Real solved_squares = dot(solved, solved), along = overlap / solved_squares;
    const Real unexplained = along * overlap + outside * outside;
    if (!has_slack) assign(reader, along / unexplained, solved);
    if (rank < kernel.size) {
        if (!has_slack) set_entry(reader, rank, outside / unexplained);
        EACH(k, N_RESPONSES) {
            Vector& response = kernel.border[N_UPDATES + k];
            const Real old_share = dot(solved, response);
            const Real new_share = (along * old_share + outside * entry(response, rank)) / unexplained;
            if (has_slack) continue;
            subtract(response, old_share / solved_squares - new_share * along, solved);
            set_entry(response, rank, new_share * outside);
        }
    }
    return has_slack || unexplained > RANK_DROP * squares;
}

// Takes from the DOSC scores their part along each eigenvector of K whose eigenvalue is within `limit`.
STEP bool cut_eigenvectors(
    const Kernel& kernel, const Workspace& workspace, const Real* starts, int n_kept, int count, Real limit, Real column_squares
) {
    bool settled = true;
    _Pragma("unroll 1") for (int place = 0; place < count; ++place) {
        Vector vector;
        Real value;
        settled &= orthogonal_score<2>(kernel, n_kept + place, starts + 5 * place, column_squares, vector, value);
        FEW_UNROLLED for (int order = 0; order < N_ORTHOGONAL; ++order) {
            const Real along = dot(vector, workspace.scores[order]);
            subtract(workspace.scores[order], value > limit ? 0 : along, vector);
        }
    }
    return settled;
}

// out[j, :, i] = the statistic of column j under permutation i, or NaN where it did not settle.
// Row j * n_draws + i of `projected` is that permuted column times the frame's basis; rows are `stride` apart.
extern "C" __global__ void __launch_bounds__(BLOCK, LEAST_BLOCKS) refit_columns(
    const Real* eigenvalues, const Real* inverses, const Real* fitted, const Real* starts,
    const Real* cut_starts, const Real* limits, const Real* coordinates, const Real* all_squares,
    const Real* slack, const Real* gains, const Real* probes, const Real* projected, Real* out,
    Index size, Index n_kept, Index n_cut, Index n_projected, Index stride, Index n_columns, Index n_draws
) {
    // Spare teams repeat the last refit, because the others need them at every shuffle.
    const bool is_spare = team_index() >= n_columns * n_draws;
    const Index refit = is_spare ? n_columns * n_draws - 1 : team_index();
    const Index feature = (unsigned)refit / (unsigned)n_draws, draw = refit - feature * n_draws;
    const int rank = eigenvalues[size - 1] > 0 ? size : size - 1;  // a ridge fills the extra coordinate too
    const Real squares = all_squares[feature];
    Kernel kernel;
    Vector reader;
    LAY_OUT(workspace);
    kernel.size = size;
    load(kernel.eigenvalues, eigenvalues, size);
    load(kernel.border[0], coordinates + feature * size, size);
    EACH(k, N_RESPONSES) load(kernel.border[N_UPDATES + k], fitted + k * size, size);
    bool settled = place_column(kernel, limits, projected + refit * stride, n_projected, squares);
    settled &= inverse_of_column(kernel, inverses, slack[feature], squares, rank, reader);
    settled &= dosc_filter(kernel, workspace, starts, squares);
    if (CUTS) settled &= cut_eigenvectors(kernel, workspace, cut_starts, n_kept, n_cut, limits[2], squares);
    settled &= pls(kernel, workspace, squares);
    const Real scale = STATISTIC == STUDENTIZED ? rsqrt(dot(reader, reader)) : 1;
    if (STATISTIC == BETA_A) {
        load(reader, probes + feature * size, size);
        subtract(reader, -gains[feature], kernel.border[1]);
    }
    Real values[N_RESPONSES] = {};
    FEW_UNROLLED for (int component = 0; component < N_COMPONENTS; ++component) {
        const Real read = dot(reader, STATISTIC == BETA_A ? duals[component] : scores[N_ORTHOGONAL + component]);
        EACH(k, N_RESPONSES) values[k] += read * loadings[component * N_RESPONSES + k];
    }
    if (is_spare || member() > 0) return;
    EACH(k, N_RESPONSES) out[(feature * N_RESPONSES + k) * n_draws + draw] = settled ? scale * values[k] : not_a_number();
}

#else

// ---- The responses permuted

// Fits each of the responses `fitted` (q, r, draws); the outputs are as in Device.refit_responses.
extern "C" __global__ void __launch_bounds__(BLOCK, LEAST_BLOCKS) refit_responses(
    const Real* eigenvalues, const Real* starts, const Real* fitted, const Real* ridges, Real* vectors,
    Real* all_loadings, Index size, Index n_kept, Index n_draws
) {
    const bool is_spare = team_index() >= n_draws;
    const Index draw = is_spare ? n_draws - 1 : team_index();
    Kernel kernel;
    LAY_OUT(workspace);
    kernel.size = size;
    load(kernel.eigenvalues, eigenvalues, size);
    EACH(k, N_RESPONSES) load(kernel.border[k], fitted + k * size * n_draws + draw, size, n_draws);
    bool settled = true;
    if (OPLS) opls_filter(kernel, workspace);
    else settled = dosc_filter(kernel, workspace, starts, 0);
    FEW_UNROLLED for (int order = 0; CUTS && order < N_ORTHOGONAL; ++order)
        EACH_ITEM(m) if (coordinate(m) >= n_kept) scores[order][m] = 0;
    // A ridge changes no eigenvector, so only PLS sees it.
    const Real ridge = HAS_RIDGE ? ridges[draw] : 0;
    if (HAS_RIDGE) EACH_ITEM(m) kernel.eigenvalues[m] += ridge;
    settled &= pls(kernel, workspace, 0);
    if (is_spare) return;
    if (HAS_RIDGE && STATISTIC != BETA_A && STATISTIC != VIP) EACH_ITEM(m) {
        const Real shrinkage = coordinate(m) < size ? eigenvalues[coordinate(m)] / kernel.eigenvalues[m] : 0;
        FEW_UNROLLED for (int k = 0; k < N_ORTHOGONAL + N_COMPONENTS; ++k) scores[k][m] *= shrinkage;
    }
    FEW_UNROLLED for (int k = 0; k < N_ORTHOGONAL + N_COMPONENTS; ++k) {
        const bool is_dual = (STATISTIC == BETA_A || STATISTIC == VIP) && k >= N_ORTHOGONAL;
        if (is_dual) store(vectors + k * size * n_draws + draw, duals[k - N_ORTHOGONAL], size, n_draws);
        else store(vectors + k * size * n_draws + draw, scores[k], size, n_draws);
    }
    if (member() > 0) return;
    FEW_UNROLLED for (int k = 0; k < N_COMPONENTS * N_RESPONSES; ++k)
        all_loadings[k * n_draws + draw] = settled ? loadings[k] : not_a_number();
}

#endif
