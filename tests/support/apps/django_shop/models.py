from django.contrib.auth.models import User
from django.db import models

from support.apps.serving import PASSWORD, USER, prose, titles
from support.apps.shop import ORDERS, PRODUCTS

FACETS = {
    "brand": ("acme", "birch", "corvid"),
    "colour": ("black", "blue", "green", "red"),
    "size": ("small", "large"),
}


class Product(models.Model):
    name = models.CharField(max_length=100)
    description = models.TextField()
    price = models.IntegerField()
    brand = models.CharField(max_length=20)
    colour = models.CharField(max_length=20)
    size = models.CharField(max_length=20)

    def __str__(self):
        return self.name


class Order(models.Model):
    product = models.ForeignKey(Product, models.CASCADE)
    note = models.TextField()


class CartItem(models.Model):
    product = models.ForeignKey(Product, models.CASCADE)


class Subscription(models.Model):
    user = models.ForeignKey(User, models.CASCADE)


def fill():
    Subscription.objects.create(user=User.objects.create_superuser(USER, password=PASSWORD))
    for number, name in enumerate(titles(PRODUCTS)):
        facets = {
            facet: values[number // step % len(values)]
            for step, (facet, values) in zip((1, 1, 4), FACETS.items(), strict=True)
        }
        price = 5 + number * 37 % 90
        product = Product.objects.create(name=name, description=prose(name), price=price, **facets)
        if number < ORDERS:
            Order.objects.create(product=product, note=prose(f"order {number}"))
