//! The units whose values can be compared, with their names in English and Chinese.

use std::{collections::HashMap, sync::LazyLock};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dimension {
    Duration,
    Length,
    Mass,
    Volume,
    Data,
    Power,
    Voltage,
    Temperature,
    Percent,
    Money,
    /// The parts of a date, and the time of day in hours.
    Year,
    Month,
    Day,
    Weekday,
    Clock,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Unit {
    pub dimension: Dimension,
    /// In the dimension's base unit.
    pub size: f64,
    /// The first of its names.
    pub name: &'static str,
}

const DAY: f64 = 86_400.0;

/// An English name also stands for its plural.
const UNITS: [(Dimension, f64, &str); 52] = {
    use Dimension::*;
    [
        (Duration, 1e-3, "millisecond ms 毫秒"),
        (Duration, 1.0, "second sec 秒"),
        (Duration, 60.0, "minute min 分钟"),
        (Duration, 3600.0, "hour hr h hourly 小时"),
        (Duration, DAY, "day daily 天 日 工作日 自然日"),
        (Duration, 7.0 * DAY, "week weekly 周 星期"),
        (Duration, 30.0 * DAY, "month monthly 月"),
        (Duration, 91.0 * DAY, "quarter quarterly 季度"),
        (Duration, 365.0 * DAY, "year yr yearly annual annually annum 年 岁 周岁"),
        (Length, 1e-3, "millimetre millimeter mm 毫米"),
        (Length, 1e-2, "centimetre centimeter cm 厘米"),
        (Length, 1.0, "metre meter m 米"),
        (Length, 1e3, "kilometre kilometer km 公里 千米"),
        (Length, 0.0254, "inch inches 英寸"),
        (Length, 0.3048, "foot feet ft 英尺"),
        (Length, 1609.3, "mile mph 英里"),
        (Mass, 1e-6, "microgram mcg μg 微克"),
        (Mass, 1e-3, "milligram mg 毫克"),
        (Mass, 1.0, "gram g 克"),
        (Mass, 500.0, "斤"),
        (Mass, 1e3, "kilogram kilo kg 公斤 千克"),
        (Mass, 1e6, "tonne ton 吨"),
        (Mass, 28.35, "ounce oz 盎司"),
        (Mass, 453.6, "pound lb 磅"),
        (Volume, 1.0, "millilitre milliliter ml 毫升"),
        (Volume, 1e3, "litre liter l 升"),
        (Volume, 4.93, "teaspoon tsp"),
        (Volume, 14.79, "tablespoon tbsp"),
        (Volume, 236.6, "cup"),
        (Volume, 3785.0, "gallon gal 加仑"),
        (Data, 1.0, "byte 字节"),
        (Data, 1e3, "kilobyte kb kib"),
        (Data, 1e6, "megabyte mb mib"),
        (Data, 1e9, "gigabyte gb gib"),
        (Data, 1e12, "terabyte tb tib"),
        (Power, 1.0, "watt w 瓦"),
        (Power, 1e3, "kilowatt kw 千瓦"),
        (Voltage, 1.0, "volt v 伏"),
        (Temperature, 1.0, "celsius °c ℃ 摄氏度"),
        (Temperature, 1.0, "fahrenheit °f ℉ 华氏度"),
        (Percent, 1.0, "percent % ％ pct"),
        (Money, 1.0, "dollar $ usd 美元"),
        (Money, 1.0, "euro € eur 欧元"),
        // It has the name of the weight, so that "pounds" agrees with either.
        (Money, 1.0, "pound £ gbp 英镑"),
        (Money, 1.0, "yuan ¥ ￥ cny rmb 元 块"),
        (Money, 1.0, "yen jpy 日元 円"),
        (Money, 1.0, "franc chf"),
        (Money, 1.0, "rupee ₹ inr"),
        (Money, 1.0, "hkd 港元 港币"),
        (Money, 1.0, "cad"),
        (Money, 1.0, "aud"),
        (Money, 0.01, "cent pence p"),
    ]
};

static BY_NAME: LazyLock<HashMap<&str, Unit>> = LazyLock::new(|| {
    let units = UNITS.iter().rev().flat_map(|&(dimension, size, names)| {
        let unit = Unit { dimension, size, name: names.split(' ').next().unwrap_or(names) };
        names.split(' ').map(move |name| (name, unit))
    });
    units.collect()
});

impl Unit {
    /// `name` is in lower case.
    pub(super) fn named(name: &str) -> Option<Self> {
        let singular = || BY_NAME.get(name.strip_suffix('s').filter(|singular| singular.len() > 1)?);
        BY_NAME.get(name).or_else(singular).copied()
    }

    /// For a part of a date, which has no other unit.
    pub(super) fn only(dimension: Dimension) -> Self {
        Self { dimension, size: 1.0, name: "" }
    }

    pub(super) fn is(self, other: Self) -> bool {
        self.name == other.name && (self.dimension == other.dimension || !self.name.is_empty())
    }

    /// Two currencies have no fixed rate, but any has its cents.
    pub(super) fn converts_to(self, other: Self) -> bool {
        self.dimension == other.dimension && (self.dimension != Dimension::Money || self.size != other.size)
    }

    pub(super) fn in_base(self, amount: f64) -> f64 {
        match self.name {
            "celsius" => amount + 273.15,
            "fahrenheit" => (amount + 459.67) / 1.8,
            _ => amount * self.size,
        }
    }
}
