"""EXPERIMENT"""

import math
from typing import Self

import numpy as np
from numpy.random import Generator

from kinrank.inputs.context import MOST_TOKENS
from kinrank.kernels.arrays import Floats, Ints, Singles, add_scaled, dot, fill, grown, grown_in_place, span
from kinrank.kernels.candidates import CandidateSet
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.memory import local
from kinrank.kernels.compiler.simd import load, total
from kinrank.kernels.hash_index import MISSING, mixed
from kinrank.kernels.observations import Observations
from kinrank.policies.base import Model, Visit
from kinrank.policies.basis import Basis
from kinrank.policies.factor.weights import Kalman
from kinrank.policies.history import CLICKED
from kinrank.policies.keyed_table import PAIR_COLUMNS, KeyedTable, pair_key

K = 8
NAMES = dict(vb=2., vf=.02, vi=.5, vv=.05, vr=.003, vs=.003, vu=.1, vuf=.1, vuv=1., vc=.01, vcf=.01, vcv=.02, vci=.01,
    init=.02, hyper=1., hvv=1., hvi=0., c=1., cb=.35, off=20., noise=.1, sym=1., symp=0., un=0., ur=20., fn=0., po=0., tn=0., qv=0., vx=1e-9,
    cap=30., hdamp=0., z0=-2.5, uo=0., hc=1., vk=.5, sx=0., x1=0., x2=0., x3=0., x4=0.)
for _i, _n in enumerate(NAMES):
    globals()[_n.upper() + "_"] = _i
R = 16

class Factor(Model):
    t: Floats
    basis: Basis
    kalman: Kalman
    shared: Floats  # (2, D)
    repeats: Floats  # (2, R)
    hyper: Floats  # (2 rows, 2, 4) population: itemvec, -, features, item; user: vec,bias,features,repeats
    effects: Floats  # (items, 2)
    vectors: Floats  # (items, 2, K)
    users: Singles
    values: KeyedTable
    pairs: KeyedTable
    fields_: KeyedTable
    clicks: float = 0.0
    exposures: float = 0.0
    items: int = 0
    n: int = 0
    coef: Floats
    means: Floats
    variances: Floats
    priors: Floats
    hv: Floats  # (rows, 4) prior variances
    hm: Floats  # (rows, 4) log offsets
    hl: Floats
    he: Floats
    G: Floats
    rm: Floats
    rv: Floats
    rp: Floats
    rg: Floats
    point: Floats
    taste: Floats
    before: Floats
    weights: Floats
    zero: Floats
    im: Floats
    iv: Floats
    ip: Floats
    pm: Floats
    pv: Floats
    pr: Ints

    @classmethod
    def over(cls, basis, t) -> Self:
        d, w, rows = K + basis.count, K + basis.dim, MOST_TOKENS + 2
        z = np.zeros
        return cls(t=t, basis=basis, kalman=Kalman(), shared=z((2, d)), repeats=z((2, R)), hyper=z((2, 2, 4)), effects=z((0, 2)),
            vectors=z((0, 2, K)), users=z((0, 2, d), np.float32), values=KeyedTable.empty(2**17, d), pairs=KeyedTable.of_pairs(),
            fields_=KeyedTable.empty(2**11, 4), coef=z(rows), means=z((rows, w)), variances=z((rows, w)), priors=z((rows, w)),
            hv=z((rows, 4)), hm=z((rows, 4)), hl=z((rows, 4)), he=z((rows, 4)), G=z((rows, 4)), rm=z(R), rv=z(R), rp=z(R), rg=z(R), point=z(w), taste=z(w), before=z(w),
            weights=z(basis.centre.size), zero=z((2, d)), im=z(K), iv=z(K), ip=z(K), pm=z(rows), pv=z(rows), pr=z(rows, np.int64))

    def reserve(self, users, items):
        self.users = grown_in_place(self.users, users)
        old = len(self.effects)
        self.effects, self.vectors = grown(self.effects, items), grown(self.vectors, items)
        if items > old:
            self.vectors[old:, 1] = np.random.default_rng(int(self.t[X4_])).standard_normal((len(self.effects) - old, K)) * self.t[INIT_] / self.t[VV_]
        self.items = max(self.items, items)

    @kernel
    def _hyper(self, r, stored, a, b, c, d):
        for k in range(4):
            h = self.t[HYPER_] * (self.t[HC_] if r >= 2 else 1.0)
            self.hm[r, k] = min(4.0, max(-8.0, stored[1, k] / (stored[0, k] + 1 / h)))
        self.hv[r, 0], self.hv[r, 1] = a * math.exp(self.hm[r, 0]), b * math.exp(self.hm[r, 1])
        self.hv[r, 2], self.hv[r, 3] = c * math.exp(self.hm[r, 2]), d * math.exp(self.hm[r, 3])
        p = self.priors[r]
        for i in span(0, p.size):
            p[i] = self.hv[r, 2]
        for i in span(0, K):
            p[i] = self.hv[r, 0] if r else 1e-12
        p[K] = self.hv[r, 1]

    @kernel
    def load(self, visit):
        t, kal = self.t, self.kalman
        self._hyper(0, self.hyper[0], t[VV_], t[VB_], t[VF_], t[VI_])
        kal.read(self.shared, self.priors[0], self.means[0], self.variances[0])
        self._hyper(1, self.hyper[1], t[VUV_], t[VU_], t[VUF_], t[VR_])
        if visit.user >= 0:
            kal.read(self.users[visit.user], self.priors[1], self.means[1], self.variances[1])
        else:
            kal.read(self.zero, self.priors[1], self.means[1], self.variances[1])
        self.coef[1] = 1.0
        for i in range(R):
            self.rp[i] = self.hv[1, 3]
        self.rp[12], self.rp[13], self.rp[14] = t[VS_], t[VK_], t[VX_]
        kal.read(self.repeats, self.rp, self.rm, self.rv)
        self.n = 2 + visit.token_count
        for r in range(2, self.n):
            token = visit.tokens[r - 2]
            f, v = self.fields_.find(token[1]), self.values.find(token[0])
            self._hyper(r, self.fields_.sums[f] if f != MISSING else self.zero, t[VCV_], t[VC_], t[VCF_], t[VCI_])
            kal.read(self.values.sums[v] if v != MISSING else self.zero, self.priors[r], self.means[r], self.variances[r])
            self.coef[r] = 1 / math.sqrt(token[2])

    @inlined
    def _sum_taste(self):
        fill(self.taste, 0.0)
        for r in range(1, self.n):
            add_scaled(self.taste, self.means[r], self.coef[r])

    @inlined
    def _repeat_gradient(self, mark, m):
        fill(self.rg, 0.0)
        if mark >= CLICKED:
            self.rg[13] = 1.0
        else:
            for i in range(min(mark, 12)):
                self.rg[i] = 1.0
            self.rg[12] = min(mark, self.t[CAP_])
            self.rg[14] = min(mark, 12) * (m - math.log((self.clicks + 1) / (self.exposures + 10)))

    @kernel
    def score(self, visit: Visit, candidates: CandidateSet, rng: Generator, scores: Floats) -> None:
        t = self.t
        self.load(visit)
        self._sum_taste()
        if t[UN_] and visit.user >= 0:
            lam = self.users[visit.user, 0, K]
            s = t[UN_] * lam * lam / (lam * lam + t[UR_] ** 2)
            for i in range(self.shared.shape[1]):
                self.taste[i] += s * math.sqrt(self.variances[1, i]) * rng.standard_normal()
        if t[FN_]:
            for i in range(K + 1, self.shared.shape[1]):
                self.means[0, i] += t[FN_] * math.sqrt(self.variances[0, i]) * rng.standard_normal()
        self._logits(visit, candidates, scores, 1, int(rng.random() * 2.0**53))

    @kernel
    def estimate(self, visit: Visit, candidates: CandidateSet, scores: Floats) -> None:
        self.load(visit)
        self._sum_taste()
        self._logits(visit, candidates, scores, 0, 0)

    @kernel
    def _logits(self, visit, candidates, scores, explore, salt):
        t, work = self.t, visit.work
        c0 = self.basis.to_weights(self.means[0, K:], self.weights) + t[Z0_]
        candidates.score(self.weights, work)
        c1 = self.basis.to_weights(self.taste[K:], self.weights)
        candidates.score(self.weights, scores)
        alpha = t[CB_] * math.log1p(t[OFF_] * self.clicks / self.items)
        pi, pv = 1 / self.hv[0, 3], 1 / self.hv[0, 0]
        u0, u1 = load(self.taste, 0), load(self.taste, 4)
        pm, pw = local(8, np.float64), local(8, np.float64)
        last = -1
        for j in range(candidates.count):
            row = candidates.rows[j]
            if row >> 3 != last:
                last = row >> 3
                fill(pm, 0.0)
                fill(pw, 0.0)
                for r in range(2, self.n):
                    found = self.pairs.find(pair_key(visit.tokens[r - 2, 0], row))
                    p0, c = 1 / self.hv[r, 3], self.coef[r]
                    if found != MISSING:
                        s = self.pairs.sums[found]
                        for i in span(0, 8):
                            v = c / (s[0, i] + p0)
                            pm[i] += s[1, i] * v
                            pw[i] += c * v
                    else:
                        for i in span(0, 8):
                            pw[i] += c * c / p0
            v = 1 / (self.effects[row, 0] + pi)
            m = (self.effects[row, 1] + (work[j] + c0) * pi) * v
            vec = self.vectors[row]
            z = m + scores[j] + c1 + pm[row & 7] + total(u0 * load(vec, 8) / (load(vec, 0) + pv) + u1 * load(vec, 12) / (load(vec, 4) + pv))
            mark = visit.history.mark(row)
            if mark:
                self._repeat_gradient(mark, m)
                z += dot(self.rg, self.rm)
            if explore:
                v += t[PO_] * pw[row & 7]
                noise = (mixed(salt, j) * 2.0**-61 - 1) * 1.732
                scores[j] = z + math.sqrt(v) * (t[C_] + t[NOISE_] * noise) + alpha * v
            else:
                q = 1 / (1 + math.exp(-z))
                scores[j] = 1 / (1 + math.exp(-z - (0.5 - q) * v))

    @kernel
    def learn(self, visit: Visit, observations: Observations, rng: Generator) -> None:
        t, kal, point, D = self.t, self.kalman, self.point, self.shared.shape[1]
        self.load(visit)
        for r in range(self.n):
            fill(self.hl[r], 0.0)
            fill(self.he[r], 0.0)
        for i in range(K):
            self.before[i], self.ip[i] = self.means[1, i], self.hv[0, 0]
        for slot in range(observations.count):
            row, e, y = observations.rows[slot], observations.exposures[slot], observations.rewards[slot]
            self.clicks += y
            self.exposures += e
            self.basis.to_coordinates(observations.vectors[slot], point[K:])
            kal.read(self.vectors[row], self.ip, self.im, self.iv)
            self._sum_taste()
            S, gv = 0.0, 0.0
            for i in range(K):
                point[i] = self.im[i]
                S += self.iv[i] * self.taste[i] ** 2
                gv += self.taste[i] * self.im[i] * self.iv[i] / self.ip[i]
            mu = t[Z0_] + dot(self.means[0], point)
            v0 = self.hv[0, 3]
            v = 1 / (self.effects[row, 0] + 1 / v0)
            m = (self.effects[row, 1] + mu / v0) * v
            self.coef[0] = v / v0
            self._repeat_gradient(visit.history.mark(row), m)
            z = m + dot(self.taste, point) + dot(self.rg, self.rm)
            S += v
            gr = 0.0
            for i in range(R):
                S += self.rv[i] * self.rg[i] ** 2
                if i < 12:
                    gr += self.rg[i] * self.rm[i] * self.rv[i] / self.rp[i]
            for r in range(self.n):
                c, mm, vv = self.coef[r], self.means[r], self.variances[r]
                p = load(point, 0)
                s, g = 0.0 * p, 0.0 * p
                for i in range(0, point.size, 4):
                    p = load(point, i)
                    s += load(vv, i) * p * p
                    g += load(vv, i) * p * load(mm, i)
                    if i == 4:
                        self.G[r, 0] = c * total(g) / self.hv[r, 0]
                        g = 0.0 * p
                S += c * c * total(s)
                self.G[r, 1] = c * mm[K] * vv[K] / self.hv[r, 1]
                self.G[r, 2] = c * (total(g) - mm[K] * vv[K]) / self.hv[r, 2]
                if r >= 2:
                    found = self.pairs.find_or_add(pair_key(visit.tokens[r - 2, 0], row))
                    self.pr[r] = found
                    self.pv[r] = kal.variance(self.pairs.sums[found, 0, row & 7], self.hv[r, 3])
                    self.pm[r] = kal.mean(self.pairs.sums[found, 1, row & 7], self.pv[r])
                    z += c * self.pm[r]
                    S += c * c * self.pv[r]
                    self.G[r, 3] = c * self.pm[r] * self.pv[r] / self.hv[r, 3]
            self.G[0, 0], self.G[0, 1], self.G[0, 3], self.G[1, 3] = gv * t[HVV_], 0.0, (m - mu) * v / v0 * t[HVI_], gr
            q = 1 / (1 + math.exp(-z))
            q = 1 / (1 + math.exp(-z - (0.5 - q) * min(2.0, v + t[QV_] * (S - v))))
            kal.observe(e, y, q, S)
            for r in range(self.n):
                kal.step_all(self.means[r], self.variances[r], point, self.coef[r])
                for k in range(4):
                    self.hl[r, k] += kal.narrowing * self.G[r, k] ** 2
                    self.he[r, k] += kal.gain * self.G[r, k]
                if r >= 2:
                    a, b = kal.step(self.pm[r], self.pv[r], self.coef[r])
                    self.pairs.sums[self.pr[r], 0, row & 7] = kal.precision(b, self.hv[r, 3])
                    self.pairs.sums[self.pr[r], 1, row & 7] = kal.information(a, b)
            kal.step_all(self.rm, self.rv, self.rg, 1.0)
            kal.step_all(self.im, self.iv, self.taste[:K], 1.0)
            kal.write(self.vectors[row], self.ip, self.im, self.iv)
            a, b = kal.step(m, v, 1.0)
            self.effects[row, 0], self.effects[row, 1] = kal.precision(b, v0), a / b - mu / v0
        kal.write(self.shared, self.priors[0], self.means[0], self.variances[0])
        kal.write(self.repeats, self.rp, self.rm, self.rv)
        self._store_hyper(0, self.hyper[0])
        self._store_hyper(1, self.hyper[1])
        if visit.user >= 0:
            kal.write(self.users[visit.user], self.priors[1], self.means[1], self.variances[1])
        for r in range(2, self.n):
            token = visit.tokens[r - 2]
            kal.write(self.values.sums[self.values.find_or_add(token[0])], self.priors[r], self.means[r], self.variances[r])
            self._store_hyper(r, self.fields_.sums[self.fields_.find_or_add(token[1])])
        if t[SYM_]:
            h = visit.history
            rate = (self.clicks + 1) / (self.exposures + 10)
            nc = 0.0
            for row in h.rows[: h.count]:
                nc += h.marks[row] >= CLICKED
            for row in h.rows[: h.count]:
                mark = h.marks[row]
                w = t[SYM_] * (mark >= CLICKED) - t[SYMP_] * rate * (mark % CLICKED)
                if w:
                    w /= 1 + t[SX_] * nc
                    for i in range(K):
                        self.vectors[row, 1, i] += w * (self.means[1, i] - self.before[i])

    @inlined
    def _store_hyper(self, r, stored):
        for k in range(4):
            stored[0, k] = max(0.0, stored[0, k] + self.hl[r, k])
            stored[1, k] += self.he[r, k] + self.hm[r, k] * self.hl[r, k]

    @kernel
    def decay(self, factor: float) -> None:
        pass
